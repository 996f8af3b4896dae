"""What the harness needs from a control plane, whichever back end provides it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from unkind.clusters.definitions import Definitions
from unkind.kube.client import Client
from unkind.kube.connection import Connection, Unreachable
from unkind.kube.discovery import Discovery, Resource
from unkind.model.errors import ApiError, HarnessError, UsageError
from unkind.model.events import Change
from unkind.model.objects import Object
from unkind.system.background import Background, poll
from unkind.system.certificates import Authority
from unkind.system.ports import LOOPBACK
from unkind.tools import catalog

APISERVER, ETCD = "kube-apiserver", "etcd"
CONTROLLER_MANAGER, SCHEDULER = "kube-controller-manager", "kube-scheduler"
CLIENT_COMPONENTS = (CONTROLLER_MANAGER, SCHEDULER)
NODE = "node/"
START_TIMEOUT = 120
USUAL_HEARTBEAT = 10
FIRST_NAMESPACES = ("default", "kube-node-lease", "kube-public", "kube-system")
Flags = dict[str, dict[str, str]]  # for each component, the values by name
_MOST_NODES, _MOST_KIND_NODES = 1000, 20


def check_nodes(nodes: int, backend: str = "local") -> None:
    if nodes > _MOST_NODES:
        raise UsageError(
            f"'nodes' is at most {_MOST_NODES}, not {nodes}: one process keeps them all alive. "
            "Ask for fewer, and make each larger with 'capacity'."
        )
    if backend == "kind" and nodes > _MOST_KIND_NODES:
        raise UsageError(
            f"'nodes' is at most {_MOST_KIND_NODES} on kind, not {nodes}: each is a container with a kubelet. "
            "Ask for fewer, use the local back end, or list them in a kind configuration of your own."
        )


class ResetRefused(HarnessError):
    """For a reason that no leftover of a test explains, so that a new cluster would only hide it."""


@dataclass(frozen=True)
class ClusterSpec:
    backend: str
    kubernetes: str
    nodes: int = 1
    feature_gates: tuple[tuple[str, bool], ...] = ()
    capacity: dict[str, str] = field(default_factory=dict)
    kind_config: Path | None = None
    flags: Flags = field(default_factory=dict)
    flag_files: str = ""  # a digest of the files that the flags name
    heartbeat: float = USUAL_HEARTBEAT
    node_timeout: float | None = None

    def __post_init__(self) -> None:
        if self.backend != "existing" and not (self.backend == "kind" and self.kind_config):  # these have their own
            check_nodes(self.nodes, self.backend)

    def with_flags(self, component: str, command: list[str]) -> list[str]:
        """The test's flags take the place of ours of the same name. The programs add up their --feature-gates."""
        own = self.flags.get(component, {})
        gates = ",".join(f"{gate}={str(enabled).lower()}" for gate, enabled in self.feature_gates)
        return [
            *(word for word in command if word.removeprefix("--").partition("=")[0] not in own),
            *[f"--feature-gates={gates}"] * bool(gates),
            *(f"--{name}={value}" for name, value in own.items()),
        ]


class ControlPlane(ABC):
    """A part is one of the four components, or "node/NAME"."""

    backend: str
    has_real_nodes = True
    is_ours = True
    webhook_host = LOOPBACK  # where the apiserver can reach this machine
    authority: Authority  # the cluster's own, which its pods trust; only if it is ours

    def __init__(self, spec: ClusterSpec, folder: Path, background: Background) -> None:
        self.spec, self.folder, self.background = spec, folder, background
        self.kubeconfig = folder / "kubeconfig"
        self.node_names: list[str] = []
        self.definitions = Definitions()
        self.has_set_up = False  # which a reset goes back to, in place of the empty cluster

    @abstractmethod
    def boot(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Must also work after a boot that failed half-way."""

    @abstractmethod
    def kill(self, part: str) -> None: ...

    @abstractmethod
    def revive(self, part: str) -> None: ...

    @abstractmethod
    def set_frozen(self, part: str, frozen: bool) -> None: ...

    @abstractmethod
    def save_logs(self, folder: Path) -> None: ...

    @abstractmethod
    def reset(self) -> str | None:
        """Undoes a run, but for its `definitions`. Returns what could not be undone, if anything."""

    def keep_set_up(self) -> None:
        raise UsageError(f"unkind cannot keep a set-up on the {self.backend} back end. Use local or kind.")

    def suits(self, spec: ClusterSpec) -> bool:
        return spec == self.spec

    def begin_run(self, spec: ClusterSpec, on_failure: Callable[[BaseException], None]) -> None:  # noqa: B027
        """For what a back end provides anew to each run."""

    def end_run(self) -> None:  # noqa: B027
        """Stops what `begin_run` started."""

    def observe(self, change: Change, obj: Object) -> None:  # noqa: B027
        """Called on the background loop with each recorded change."""

    def adopt(self, resource: Resource, obj: Object) -> None:  # noqa: B027
        """Called with each object that the run has created."""

    def lead_service(self, address: str, to: str) -> None:
        """Until the run ends, the apiserver's calls to a Service's IP:PORT go to `webhook_host`:PORT instead."""
        raise UsageError(f"unkind cannot lead a Service of the {self.backend} back end anywhere. Use local or kind.")

    def load_image(self, image: str) -> None:  # noqa: B027
        """Makes an image of this machine's engine available to the nodes."""

    def crash_container(self, pod: Object, container: str, exit_code: int) -> bool:
        """Says whether it was running."""
        raise UsageError(f"unkind cannot reach into the nodes of the {self.backend} back end. Use local or kind.")

    def set_ready(self, pod: Object, containers: list[str], ready: bool) -> None:
        raise UsageError(
            "A real kubelet takes a pod's readiness from its probes alone. "
            "Make the pod's own readinessProbe fail, give it a readiness gate, or use the local back end."
        )

    def keep(self) -> str | None:
        """Has the cluster outlive `close` if it can, and returns how to reach it."""
        return None

    def check(self) -> None:  # noqa: B027
        """Raises if a part has died that no fault killed."""

    def component_command(self, component: str, kubeconfig: Path | str) -> list[str]:
        """Runs kube-scheduler or kube-controller-manager on this machine."""
        command = [
            str(catalog.locate(component, self.spec.kubernetes)),
            f"--kubeconfig={kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        ]
        if component == CONTROLLER_MANAGER:
            command += [
                f"--root-ca-file={self.folder / 'ca.crt'}",
                f"--service-account-private-key-file={self.folder / 'sa.key'}",
                f"--flex-volume-plugin-dir={self.folder / 'plugins'}",
            ]
        return self.spec.with_flags(component, command)

    def connect(self) -> None:
        self.connection = Connection(self.kubeconfig, self.folder)

    def discover(self) -> None:
        self.discovery = Discovery(self.connection)
        self.client = Client(self.connection, self.discovery)
        self.version: str = self.connection.request("GET", "/version")["gitVersion"].lstrip("v").partition("-")[0]

    def await_ready(self) -> None:
        refusal = ""

        def is_ready() -> bool:
            nonlocal refusal
            self.check()
            try:
                return bool(self.connection.request("GET", "/readyz", timeout=5))
            except (ApiError, Unreachable) as error:
                refusal = str(error)
                return False

        poll(is_ready, START_TIMEOUT, lambda: f"The apiserver was not ready within {START_TIMEOUT}s: {refusal}")
