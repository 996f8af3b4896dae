"""Reaching into one node's container."""

from dataclasses import dataclass
from pathlib import Path

from unkind.clusters.kind.engine import Engine
from unkind.model.errors import HarnessError

_MANIFESTS, _PARKED = "/etc/kubernetes/manifests", "/etc/kubernetes"
_CTR = ("ctr", "--namespace=k8s.io")


@dataclass(frozen=True)
class NodeContainer:
    engine: Engine
    name: str

    def run(self, *command: str) -> str:
        return self.engine.run("exec", self.name, *command)

    def gateway(self) -> str:
        template = "{{range .NetworkSettings.Networks}}{{.Gateway}} {{end}}"
        return self.engine.run("inspect", f"--format={template}", self.name).split()[0]

    def park(self, static_pod: str) -> None:
        """Without its manifest, the kubelet does not start it again."""
        self.run("mv", f"{_MANIFESTS}/{static_pod}.yaml", _PARKED)

    def unpark(self, static_pod: str) -> None:
        self.run("mv", f"{_PARKED}/{static_pod}.yaml", _MANIFESTS)

    def signal_component(self, component: str, signal: str) -> None:
        self._signal(f'==kube-system,labels."io.kubernetes.container.name"=={component}', signal)

    def kill_workloads(self) -> None:
        self._signal("!=kube-system", "SIGKILL")

    def save_logs(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "journal.log").write_text(self.run("journalctl", "--no-pager", "--lines=20000"))
        self.engine.run("cp", f"{self.name}:/var/log/pods", folder / "pods")

    def _signal(self, namespace_filter: str, signal: str) -> None:
        chosen = f'labels."io.cri-containerd.kind"==container,labels."io.kubernetes.pod.namespace"{namespace_filter}'
        containers = set(self.run(*_CTR, "containers", "list", "--quiet", chosen).split())
        for container in containers & self._tasks():
            try:
                self.run(*_CTR, "tasks", "kill", f"--signal={signal}", container)
            except HarnessError as error:
                if "already finished" not in str(error) and container in self._tasks():  # or it has ended since
                    raise

    def _tasks(self) -> set[str]:
        """The containers that are running."""
        rows = map(str.split, self.run(*_CTR, "tasks", "list").splitlines())
        return {row[0] for row in rows if "RUNNING" in row}
