"""One simulated node: it registers, keeps its lease, and takes each of its pods through its life."""

import asyncio
import ipaddress
import itertools
import time
from datetime import UTC, datetime

from unkind.clusters.simulated.admission import rejection
from unkind.clusters.simulated.container import timestamp
from unkind.clusters.simulated.lifecycle import TERMINAL, Lifecycle
from unkind.clusters.simulated.line import PAUSE_AFTER_DENIAL, Line
from unkind.clusters.simulated.worker import Worker
from unkind.kube.connection import MERGE_PATCH, STRATEGIC_PATCH
from unkind.kube.streaming import AsyncClient
from unkind.model.objects import Object
from unkind.system.background import Tasks

CAPACITY = {"cpu": "8", "memory": "32Gi", "pods": "110", "ephemeral-storage": "100Gi"}
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
_APPLY = {"Content-Type": "application/apply-patch+yaml"}
_POD_NETWORK = ipaddress.ip_address("10.244.0.0")


class SimulatedNode:
    def __init__(self, number: int, client: AsyncClient, tasks: Tasks, heartbeat: float, name: str = "") -> None:
        self._heartbeat = heartbeat
        self.name = name or f"node-{number}"
        self._client, self._tasks = client, tasks
        self._path = f"/api/v1/nodes/{self.name}"
        # Addresses that are only ever written down, from a range kept for benchmarks.
        self.address = str(ipaddress.ip_address("198.18.0.0") + number)
        self.pod_addresses = (str(_POD_NETWORK + (number * 256 + n) % 65536) for n in itertools.count(1))
        self._workers: dict[str, Worker] = {}
        self.obj: Object = {}
        self.awake = asyncio.Event()
        self.awake.set()
        self.line = Line(self.name, client, self.awake)

    async def register(self, version: str, capacity: dict[str, str], taints: list[Object] | None = None) -> None:
        capacity = CAPACITY | capacity
        labels = {
            "kubernetes.io/hostname": self.name,
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": "amd64",
        }
        status = {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": _healthy_conditions(),
            "addresses": [
                {"type": "InternalIP", "address": self.address},
                {"type": "Hostname", "address": self.name},
            ],
            "nodeInfo": {"kubeletVersion": f"v{version}", "containerRuntimeVersion": "simulated://unkind"},
        }
        await self._client.request(
            "POST", "/api/v1/nodes", {"metadata": {"name": self.name, "labels": labels}, "status": status}
        )
        # Admission taints every new node as not ready; the controller that lifts it would take its time.
        self.obj = await self._client.request("PATCH", self._path, {"spec": {"taints": taints}}, headers=MERGE_PATCH)
        self._tasks.spawn(self._keep_alive())

    async def report_ready(self) -> None:
        while not await self._report_health():
            await asyncio.sleep(PAUSE_AFTER_DENIAL)

    def crash(self) -> None:
        self.awake.clear()
        for worker in self._workers.values():
            if worker.lifecycle:
                worker.lifecycle.crash_all(time.time())
            worker.news.set()

    def update(self, pod: Object) -> None:
        if worker := self._workers.get(pod["metadata"]["uid"]):
            worker.pod = pod
            worker.news.set()
            return
        worker, refusal = Worker(pod, self.line), None
        if pod["status"].get("phase") not in TERMINAL:
            running = (w.pod for w in self._workers.values() if w.lifecycle and not w.lifecycle.is_over)
            refusal = None if "deletionTimestamp" in pod["metadata"] else rejection(pod, self.obj, running)
            if refusal is None:
                address = self.address if pod["spec"].get("hostNetwork") else next(self.pod_addresses)
                worker.lifecycle = Lifecycle(pod, time.time(), self.address, address)
        self._workers[pod["metadata"]["uid"]] = worker
        self._tasks.spawn(worker.run(refusal))

    def forget(self, uid: str) -> None:
        if worker := self._workers.pop(uid, None):
            worker.is_gone = True
            worker.news.set()

    def crash_container(self, uid: str, name: str, code: int) -> bool:
        """Says whether it was running."""
        worker = self._workers.get(uid)
        if not (worker and worker.lifecycle and (container := worker.lifecycle.running(name))):
            return False
        worker.lifecycle.crash(container, code, time.time())
        worker.news.set()
        return True

    def set_ready(self, uid: str, names: list[str], ready: bool) -> None:
        if (worker := self._workers.get(uid)) and worker.lifecycle:
            worker.lifecycle.set_ready(names, ready)
            worker.news.set()

    async def _report_health(self) -> bool:
        patch = {"status": {"conditions": _healthy_conditions()}}
        return await self.line.write("PATCH", f"{self._path}/status", patch, STRATEGIC_PATCH)

    async def _keep_alive(self) -> None:
        path = f"{_LEASES}/{self.name}?fieldManager=kubelet&force=true"
        lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self.name}}
        while True:
            await self.awake.wait()
            now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            spec = {"holderIdentity": self.name, "leaseDurationSeconds": 40, "renewTime": now}
            await self.line.write("PATCH", path, {**lease, "spec": spec}, _APPLY)
            if any(c.get("reason") == "NodeStatusUnknown" for c in self.obj["status"].get("conditions", [])):
                await self._report_health()  # it was given up during a long outage
            await asyncio.sleep(self._heartbeat)


def _healthy_conditions() -> list[Object]:
    now = timestamp(time.time())
    states = {
        "MemoryPressure": ("False", "KubeletHasSufficientMemory"),
        "DiskPressure": ("False", "KubeletHasNoDiskPressure"),
        "PIDPressure": ("False", "KubeletHasSufficientPID"),
        "Ready": ("True", "KubeletReady"),
    }
    return [
        {
            "type": kind,
            "status": status,
            "reason": reason,
            "message": "",
            "lastHeartbeatTime": now,
            "lastTransitionTime": now,
        }
        for kind, (status, reason) in states.items()
    ]
