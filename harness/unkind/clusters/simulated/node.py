"""One simulated node: it registers, keeps its lease, and takes each of its pods through its life."""

import asyncio
import contextlib
import ipaddress
import itertools
import math
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from unkind.clusters.refusals import Patience, is_denial, is_outdated
from unkind.clusters.simulated.admission import rejection
from unkind.clusters.simulated.lifecycle import Lifecycle, timestamp
from unkind.kube.connection import MERGE_PATCH, STRATEGIC_PATCH, Unreachable
from unkind.kube.streaming import AsyncClient
from unkind.model.errors import ApiError
from unkind.model.objects import Object
from unkind.system.background import Tasks

CAPACITY = {"cpu": "8", "memory": "32Gi", "pods": "110", "ephemeral-storage": "100Gi"}
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
_LEASE_RENEWAL = 10
_PAUSE_AFTER_DENIAL = 0.5
_APPLY = {"Content-Type": "application/apply-patch+yaml"}
_POD_NETWORK = ipaddress.ip_address("10.244.0.0")


@dataclass
class _Worker:
    pod: Object
    lifecycle: Lifecycle | None = None  # None for a pod that does not run here
    refusal: tuple[str, str] | None = None
    is_gone: bool = False
    news: asyncio.Event = field(default_factory=asyncio.Event)


class SimulatedNode:
    def __init__(self, number: int, client: AsyncClient, tasks: Tasks, name: str = "") -> None:
        self.name = name or f"node-{number}"
        self._client, self._tasks = client, tasks
        self._path = f"/api/v1/nodes/{self.name}"
        # Addresses that are only ever written down, from a range kept for benchmarks.
        self.address = str(ipaddress.ip_address("198.18.0.0") + number)
        self.pod_addresses = (str(_POD_NETWORK + (number * 256 + n) % 65536) for n in itertools.count(1))
        self._workers: dict[str, _Worker] = {}
        self.obj: Object = {}
        self.awake = asyncio.Event()
        self.awake.set()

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
            await asyncio.sleep(_PAUSE_AFTER_DENIAL)

    def crash(self) -> None:
        self.awake.clear()
        for worker in self._workers.values():
            if worker.lifecycle:
                worker.lifecycle.crash(time.time())
            worker.news.set()

    def update(self, pod: Object) -> None:
        if worker := self._workers.get(pod["metadata"]["uid"]):
            worker.pod = pod
            worker.news.set()
            return
        worker = _Worker(pod)
        if pod["status"].get("phase") not in ("Succeeded", "Failed") and "deletionTimestamp" not in pod["metadata"]:
            running = (w.pod for w in self._workers.values() if w.lifecycle and not w.lifecycle.is_over)
            worker.refusal = rejection(pod, self.obj, running)
            if worker.refusal is None:
                address = self.address if pod["spec"].get("hostNetwork") else next(self.pod_addresses)
                addresses = {"hostIP": self.address, "podIP": address, "podIPs": [{"ip": address}]}
                worker.lifecycle = Lifecycle(pod, time.time(), addresses)
        self._workers[pod["metadata"]["uid"]] = worker
        self._tasks.spawn(self._run(worker))

    def forget(self, uid: str) -> None:
        if worker := self._workers.pop(uid, None):
            worker.is_gone = True
            worker.news.set()

    async def _run(self, worker: _Worker) -> None:
        if worker.refusal:
            await self._reject(worker.pod, *worker.refusal)
        reported, due, has_begun = None, math.inf, False
        while not worker.is_gone:
            await self.awake.wait()
            worker.news.clear()
            is_deleted, is_admitted = "deletionTimestamp" in worker.pod["metadata"], True
            if lifecycle := worker.lifecycle:
                lifecycle.pod, now = worker.pod, time.time()
                if is_deleted:
                    lifecycle.stop(now)
                due = lifecycle.advance(now) if has_begun else now  # it is Pending first
                has_begun = True
                if (status := lifecycle.status(now)) != reported:
                    is_admitted = await self._report(worker.pod, status)
                    reported = status if is_admitted else None
            if is_deleted and is_admitted:
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": worker.pod["metadata"]["uid"]}}
                if is_admitted := await self.write("DELETE", _pod_path(worker.pod), options, None):
                    return
            if not is_admitted:  # as a kubelet does, it tries again with what is true by then
                await asyncio.sleep(_PAUSE_AFTER_DENIAL)
                continue
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if due == math.inf else max(0.001, due - time.time())):
                    await worker.news.wait()

    async def _reject(self, pod: Object, reason: str, message: str) -> None:
        metadata, now = pod["metadata"], timestamp(time.time())
        event = {
            "metadata": {"generateName": f"{metadata['name'][:200]}."},
            "involvedObject": {
                "apiVersion": "v1",
                "kind": "Pod",
                **{k: metadata[k] for k in ("namespace", "name", "uid")},
            },
            "source": {"component": "kubelet", "host": self.name},
            "type": "Warning",
            "reason": reason,
            "message": message,
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
        }
        await self.write("POST", f"/api/v1/namespaces/{metadata['namespace']}/events", event, None)
        status = {
            "phase": "Failed",
            "reason": reason,
            "message": f"Pod was rejected: {message}",
            "startTime": now,
        }
        while not await self._report(pod, status):
            await asyncio.sleep(_PAUSE_AFTER_DENIAL)

    async def _report(self, pod: Object, status: Object) -> bool:
        if "podIPs" in status:  # merged with an address that the test has written, they would be invalid
            status = status | {"podIPs": [*status["podIPs"], {"$patch": "replace"}]}
        patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        return await self.write("PATCH", f"{_pod_path(pod)}/status", patch, STRATEGIC_PATCH)

    async def _report_health(self) -> bool:
        patch = {"status": {"conditions": _healthy_conditions()}}
        return await self.write("PATCH", f"{self._path}/status", patch, STRATEGIC_PATCH)

    async def _keep_alive(self) -> None:
        path = f"{_LEASES}/{self.name}?fieldManager=kubelet&force=true"
        lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self.name}}
        while True:
            await self.awake.wait()
            now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            spec = {"holderIdentity": self.name, "leaseDurationSeconds": 40, "renewTime": now}
            await self.write("PATCH", path, {**lease, "spec": spec}, _APPLY)
            if any(c.get("reason") == "NodeStatusUnknown" for c in self.obj["status"].get("conditions", [])):
                await self._report_health()  # it was given up during a long outage
            await asyncio.sleep(_LEASE_RENEWAL)

    async def write(self, method: str, path: str, body: Object, headers: dict[str, str] | None) -> bool:
        """Outlasts an outage. False if the test's own admission control has turned the write down."""
        patience = Patience(self._client, f"The simulated node {self.name}")
        while True:
            await self.awake.wait()
            try:
                await self._client.request(method, path, body, headers=headers)
                return True
            except (ApiError, Unreachable) as error:
                if isinstance(error, ApiError) and (is_denial(error) or is_outdated(error)):
                    return not is_denial(error)
                await patience.endure(error)


def _pod_path(pod: Object) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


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
