"""One pod of an operator, from its creation to its deletion. For a host program this does the kubelet's work."""

import asyncio
import contextlib
import queue
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from unkind.clusters.simulated.conditions import closed_gates
from unkind.clusters.simulated.drift import Drift
from unkind.clusters.simulated.node import SimulatedNode
from unkind.clusters.simulated.script import pre_stop_seconds
from unkind.clusters.simulated.stopping import SHORTEST_WARNING
from unkind.kube.connection import STRATEGIC_PATCH
from unkind.model.objects import Object
from unkind.run.context import RunContext
from unkind.run.install.probe import Readiness
from unkind.run.install.status import ContainerState, pod_status
from unkind.run.install.workloads import Workload
from unkind.run.supervisor import Supervisor
from unkind.runners.image_pod import complaint_about
from unkind.runners.runner import Access, Instance, PodRunner

_PERIOD = 0.05
_WRITE_PATIENCE = 3


class PodWorker:
    def __init__(
        self,
        run: RunContext,
        node: SimulatedNode | None,
        pod: Object,
        workload: Workload,
        supervisor: Supervisor,
        make_runner: Callable[[Object], PodRunner],
        may_start: threading.Event,
    ) -> None:
        """`node` is the one that stands for this machine, or None for a real pod."""
        self._run, self._node, self._supervisor, self._may_start = run, node, supervisor, may_start
        self.pod, self.workload, self.name = pod, workload, pod["metadata"]["name"]
        self.path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{self.name}"
        self.runner: PodRunner | None = None
        self.ended = 0.0
        container = next(each for each in pod["spec"]["containers"] if each["name"] == workload.container)
        self.readiness = Readiness(container, self._dial)
        self._pre_stop = pre_stop_seconds(container) if workload.command else 0
        self._news: queue.SimpleQueue[tuple[Object, bool]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._instance: Instance | None = None
        self._state, self._reported = ContainerState(), list[ContainerState]()
        self._status: Object = {}  # as last reported
        self._drift = Drift()
        self._is_gone = self._has_been_started = False
        self._thread = threading.Thread(target=self._work, args=[make_runner], name=f"unkind-{self.name}", daemon=True)
        self._thread.start()

    @property
    def is_over(self) -> bool:
        return bool(self.ended)

    @property
    def is_spent(self) -> bool:
        """It is about to be over, with no container left to wait for."""
        return self._is_gone or (self.is_leaving and self._node is None and not self._is_running)

    @property
    def has_started(self) -> bool:
        return self._instance is not None

    @property
    def _is_running(self) -> bool:
        return self._instance is not None and self._instance.exit_code is None

    @property
    def is_leaving(self) -> bool:
        return self._is_gone or "deletionTimestamp" in self.pod["metadata"]

    @property
    def is_ready(self) -> bool:
        if self.is_leaving or not self._is_running:
            return False
        if self.workload.command:
            return self.readiness.complaint is None
        return any((c["type"], c["status"]) == ("Ready", "True") for c in self.pod["status"].get("conditions", []))

    def obstacle(self) -> str | None:
        """Why its container cannot be started now."""
        if self.is_leaving or self.runner is None:
            return "is being deleted" if self.is_leaving else "is being set up"
        return self.runner.obstacle()

    def complaint(self) -> str | None:
        """Why it is not ready."""
        if self.is_ready:
            return None
        if not self._is_running:
            return f"pod {self.name} {self.obstacle() or 'is not running'}"
        why = self.readiness.complaint if self.workload.command else complaint_about(self.pod)
        return f"pod {self.name} {why or 'is not Ready'}"

    def tell(self, obj: Object, *, exists: bool) -> None:
        """Of a new version of the pod, or of a ConfigMap or Secret. It does not block."""
        if obj["kind"] == "Pod":
            self.pod, self._is_gone = obj, not exists
        self._news.put((obj, exists))

    def start_container(self, access: Access, output: int) -> Instance | None:
        """None if that cannot be done now."""
        with self._lock:
            if self.runner is None or self.obstacle():
                return None
            before = self._instance.exit_code if self._instance else None
            self.readiness.begin_anew()
            self._instance = self.runner.start(access, output)
            self._state = ContainerState(self._state.starts + 1, time.time(), last_exit_code=before)
            return self._instance

    def join(self) -> None:
        self._thread.join()

    def _work(self, make_runner: Callable[[Object], PodRunner]) -> None:
        try:
            if self.workload.command:
                self._give_address()
            with contextlib.closing(make_runner(self.pod)) as runner:
                self.runner = runner
                while not (self.is_leaving or self._run.is_closing):
                    self._tend(runner)
                self._end()
        except Exception as error:  # nobody awaits this thread
            if not self._run.is_closing:
                self._run.journal.fail(error)
        finally:
            self.ended = time.monotonic()

    def _tend(self, runner: PodRunner) -> None:
        with contextlib.suppress(queue.Empty):
            obj, exists = self._news.get(timeout=_PERIOD)
            runner.changed(obj, exists=exists)
        if not self._has_been_started and self._may_start.is_set() and not self.obstacle():
            self._has_been_started = True
            self._run.later(0, self._supervisor.resume)  # another start may hold its lock, and be waiting for us
        if self.workload.command:
            if self._is_running:
                self.readiness.update()
            self._report()

    def _end(self) -> None:
        with self._lock:
            instance = self._instance
        if instance and self.runner:
            if self._node is None:  # so that it leaves the SIGTERM to the kubelet
                self.runner.changed(self.pod, exists=not self._is_gone)
            grace = self._sleep_before_stop()
            self._supervisor.retire(instance, 0 if self._is_gone or self._run.is_closing else grace)
        if self.workload.command and not (self._is_gone or self._run.is_closing):
            self._report(is_over=True)
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self.pod["metadata"]["uid"]}}
        while self.workload.command and not (self._run.is_closing or self._write("DELETE", self.path, options)):
            time.sleep(_PERIOD)

    def _sleep_before_stop(self) -> float:
        """Returns what is left of the grace period."""
        grace, begun = self.pod["metadata"].get("deletionGracePeriodSeconds") or 0, time.monotonic()
        awake_at = begun + min(self._pre_stop, grace)
        while time.monotonic() < awake_at and self._is_running and not (self._is_gone or self._run.is_closing):
            time.sleep(_PERIOD)
        return max(begun + grace - time.monotonic(), SHORTEST_WARNING) if grace else 0

    def _give_address(self) -> None:
        """Before its environment is worked out. Nothing outside the pod ever dials it."""
        assert self._node
        node, address = self._node.address, self._run.background.call(self._node.pod_addresses.__next__)
        status = {"hostIP": node, "podIP": address, "podIPs": [{"ip": address}]}
        while not (self._run.is_closing or self._patch_status(status)):
            time.sleep(_PERIOD)
        self.pod = {**self.pod, "status": {**self.pod["status"], **status}}

    def _report(self, *, is_over: bool = False) -> None:
        with self._lock:
            code = self._instance.exit_code if self._instance else None
            obstacle = None if self._instance else self.obstacle()
            state = replace(self._state, exit_code=code, is_ready=self.is_ready, obstacle=obstacle)
        pod, now = self.pod, time.time()
        state = replace(state, closed_gates=closed_gates(pod), is_over=is_over)
        if [state] != self._reported or self._drift.needs_repair(pod, self._status, now):
            self._status = pod_status(pod, state, now)
            self._reported = [state] if self._patch_status(self._status) else []

    def _patch_status(self, status: Object) -> bool:
        return self._write(
            "PATCH", f"{self.path}/status", {"metadata": {"uid": self.pod["metadata"]["uid"]}, "status": status}
        )

    def _write(self, method: str, path: str, body: Object) -> bool:
        """False if it has to be tried again."""
        node, headers = self._node, STRATEGIC_PATCH if method == "PATCH" else None

        async def attempt() -> bool:
            assert node
            with contextlib.suppress(TimeoutError):  # an outage, through which the container has to be tended too
                return await asyncio.wait_for(node.line.write(method, path, body, headers), _WRITE_PATIENCE)
            return False

        return self._run.background.run(attempt())

    def _dial(self, port: int) -> socket.socket:
        assert self.runner
        return self._run.background.run(self.runner.dial(port))
