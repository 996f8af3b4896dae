"""An operator's replicas: it gives each new pod to one, and lets them be struck together."""

import functools
import itertools
import queue
import tempfile
import threading
from pathlib import Path

from unkind.clusters.simulated.fleet import PROGRAM
from unkind.clusters.simulated.node import SimulatedNode
from unkind.faults.target import Group, Sort
from unkind.model.events import Change
from unkind.model.objects import Object
from unkind.run.cluster import RecordedCluster
from unkind.run.context import RunContext
from unkind.run.controller import Entrance, ManagedController
from unkind.run.install.pod import PodWorker
from unkind.run.install.replica import Replica
from unkind.run.install.workloads import Workload
from unkind.runners.host_pod import HostPod
from unkind.runners.image_pod import ImagePod
from unkind.runners.runner import PodRunner


class Replicas:
    def __init__(
        self,
        run: RunContext,
        cluster: RecordedCluster,
        name: str,
        controllers: dict[str, ManagedController],
        entrance: Entrance,
        on_exit: str,
        env: dict[str, str],
        cwd: Path,
    ) -> None:
        """`controllers` are all those of the run, which each replica joins."""
        self._run, self._cluster, self._name, self._controllers = run, cluster, name, controllers
        self._entrance, self._on_exit, self._env, self._cwd = entrance, on_exit, env, cwd
        self.all: list[Replica] = []
        self.names: list[str] = []
        self.programs: dict[str, Workload] = {}  # by what marks their pods; older ones stay, for a rollback
        self.node: SimulatedNode | None = None
        self.may_start = threading.Event()
        self.target = Group(name, Sort.CONTROLLER, cluster)
        self._workers: dict[str, PodWorker] = {}  # by the pod's uid
        self._ports: set[int] = set()
        self._service_address = cluster.service_address()
        self._news: queue.SimpleQueue[tuple[Object, bool] | None] = queue.SimpleQueue()
        run.targets.add(self.target)
        self._add()
        # A thread, because a new replica needs the background loop for its link.
        self._thread = threading.Thread(target=self._pass_on, name=f"unkind-{name}", daemon=True)
        self._thread.start()
        run.before_release.callback(self._close)
        cluster.listeners.append(self._notice)

    @property
    def workers(self) -> list[PodWorker]:
        return [each.worker for each in tuple(self.all) if each.worker and not each.worker.is_over]

    def current(self) -> list[Replica]:
        """Those that have a pod, or else the first."""
        return [each for each in tuple(self.all) if each.worker and not each.worker.is_leaving] or self.all[:1]

    def reach(self, port: int) -> None:
        self._ports.add(port)
        for replica in tuple(self.all):
            replica.reach(port)

    @property
    def pid(self) -> int | None:
        return next(filter(None, (each.controller.supervisor.pid for each in self.current())), None)

    def kill(self) -> bool:
        return any([each.controller.supervisor.kill() for each in self.current()])  # noqa: C419 - all of them

    def freeze(self, on: bool) -> bool:
        return any([each.controller.supervisor.freeze(on) for each in self.current()])  # noqa: C419

    def revive(self) -> None:
        for replica in self.current():
            replica.controller.supervisor.revive()

    def restart(self) -> None:
        for replica in self.current():
            replica.controller.supervisor.restart()

    def _notice(self, change: Change, obj: Object) -> None:
        is_ours = change.resource == "pods" and obj["metadata"].get("annotations", {}).get(PROGRAM) in self.programs
        if is_ours or change.resource in ("configmaps", "secrets"):
            self._news.put((obj, change.action != "DELETED"))

    def _pass_on(self) -> None:
        try:
            while (news := self._news.get()) and not self._run.is_closing:
                obj, exists = news
                metadata = obj["metadata"]
                if obj["kind"] != "Pod":
                    for worker in self.workers:
                        if worker.pod["metadata"]["namespace"] == metadata["namespace"]:
                            worker.tell(obj, exists=exists)
                elif metadata["uid"] in self._workers:
                    self._workers[metadata["uid"]].tell(obj, exists=exists)
                elif exists:
                    self._adopt(obj)
        except Exception as error:  # nobody awaits this thread
            self._run.journal.fail(error)

    def _close(self) -> None:
        self._news.put(None)
        self._thread.join()
        for worker in self._workers.values():
            worker.join()

    def _adopt(self, pod: Object) -> None:
        workload = self.programs[pod["metadata"]["annotations"][PROGRAM]]
        own = [each for each in self.all if each.workload in (None, workload.name)]
        for replica in own:
            if replica.worker and replica.worker.is_spent:
                replica.worker.join()
        # The one that lost its pod last, as that is the pod which this one replaces.
        free = sorted((each for each in own if each.is_free), key=lambda each: each.worker.ended if each.worker else 0)
        replica = free[-1] if free else self._add()
        make_runner = functools.partial(self._runner, workload)
        node = self.node if workload.command else None
        replica.workload = workload.name
        replica.worker = PodWorker(
            self._run, node, pod, workload, replica.controller.supervisor, make_runner, self.may_start
        )
        self._workers[pod["metadata"]["uid"]] = replica.worker

    def _add(self) -> Replica:
        numbered = (f"{self._name}-{number}" for number in itertools.count(2))
        name = next(each for each in itertools.chain([self._name], numbered) if each not in self._controllers)
        replica = Replica(self._run, self._cluster, name, self._on_exit, self._entrance)
        replica.ports |= self._ports
        self._controllers[name] = replica.controller
        self.all.append(replica)
        self.names.append(name)
        self.target.add(replica.controller.way.target)
        return replica

    def _runner(self, workload: Workload, pod: Object) -> PodRunner:
        run, plane = self._run, self._cluster.plane
        if workload.command is None:
            return ImagePod(pod, workload.container, env=self._env, plane=plane, on_failure=run.journal.fail)
        return HostPod(
            pod,
            workload.container,
            workload.command,
            env=self._env,
            cwd=self._cwd,
            folder=Path(tempfile.mkdtemp(prefix="pod-", dir=run.private)),
            connection=plane.connection,
            background=run.background,
            service_address=self._service_address,
            on_failure=run.journal.fail,
            is_apiserver_down=self._cluster.is_down,
        )
