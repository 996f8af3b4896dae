"""One replica of an operator. It keeps its name, its link and its log while one pod after another runs it."""

import contextlib
import socket
import time
from pathlib import Path

from unkind.kube.connection import Unreachable
from unkind.model.errors import ApiError, Inconclusive, UsageError
from unkind.run.cluster import RecordedCluster
from unkind.run.context import RunContext
from unkind.run.controller import Entrance, ManagedController
from unkind.run.install.pod import PodWorker
from unkind.runners.container.tokens import Account, Tokens
from unkind.runners.host_pod import HostPod
from unkind.runners.runner import Access, Instance, NoPodError

_POD_TIMEOUT = 120
_PATIENCE = 2


class Replica:
    """It is the runner of its own controller, and hands each start on to the pod that it has then."""

    def __init__(self, run: RunContext, cluster: RecordedCluster, name: str, on_exit: str, entrance: Entrance) -> None:
        self._run, self._cluster, self.name = run, cluster, name
        self.workload: str | None = None  # whose pods it takes
        self.worker: PodWorker | None = None
        self.env: dict[str, str] = {}
        self.cwd = Path()
        self.ports: set[int] = set()  # of this machine, that it must be able to reach
        self.controller = ManagedController(run, cluster, name, self, on_exit, None, entrance)
        self.controller.supervisor.restarts_after_success = True
        self.controller.way.credentials.account_tokens = self._tokens

    @property
    def is_free(self) -> bool:
        return self.worker is None or self.worker.is_over

    def start(self, access: Access, output: int) -> Instance:
        deadline = time.monotonic() + _POD_TIMEOUT
        while True:
            worker = self.worker
            if worker and worker.runner and not worker.obstacle():
                for port in tuple(self.ports):
                    worker.runner.reach(port)
                if instance := worker.start_container(access, output):
                    return instance
            if self._run.is_closing or self._run.journal.failure or time.monotonic() > deadline:
                why = f"pod {worker.name} {worker.obstacle()}" if worker and not worker.is_over else "it has no pod"
                raise Inconclusive(f"Controller '{self.name}' cannot start: {why}.")
            if obstacle := self._lasting_obstacle():
                raise NoPodError(obstacle)
            time.sleep(0.02)

    async def dial(self, port: int) -> socket.socket:
        if (worker := self.worker) is None or worker.runner is None or worker.is_over:
            raise ConnectionRefusedError(f"{self.name} has no pod")
        return await worker.runner.dial(port)

    def reach(self, port: int) -> None:
        self.ports.add(port)
        if (worker := self.worker) and worker.runner and not worker.is_leaving:
            worker.runner.reach(port)

    def close(self) -> None: ...

    def _lasting_obstacle(self) -> str | None:
        """One that only the test can remove, which it cannot while it waits for this start."""
        if self._cluster.is_down():
            return "the apiserver is down"
        if worker := self.worker:
            account = Account.of(worker.pod)
            with contextlib.suppress(Unreachable):
                try:
                    self._cluster.plane.connection.request("GET", account.path, timeout=_PATIENCE)
                except ApiError as error:
                    return f"the ServiceAccount {account} is gone" if error.status == 404 else None
        return None

    def _tokens(self) -> Tokens:
        worker = self.worker
        if worker and worker.workload.command is None:
            raise UsageError(
                f"'{self.name}' runs from its image, so its token is the kubelet's, which cannot be asked for a new "
                "one. Give it a 'command', to run it on this machine; or restart it, for a new pod with a new token."
            )
        if not (worker and isinstance(worker.runner, HostPod) and worker.has_started) or worker.is_over:
            raise UsageError(f"'{self.name}' has no pod that has started, and so no token. Wait until it is ready.")
        if worker.runner.tokens.is_empty:
            raise UsageError(f"Pod {worker.name} mounts no token to rotate. Turn automountServiceAccountToken on.")
        return worker.runner.tokens
