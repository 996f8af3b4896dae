"""Reaching into one node's container."""

from dataclasses import dataclass
from pathlib import Path

from unkind.clusters.kind.engine import Engine
from unkind.model.errors import HarnessError

_MANIFESTS, _PARKED = "/etc/kubernetes/manifests", "/etc/kubernetes"
_NAMESPACE, _POD = 'labels."io.kubernetes.pod.namespace"', 'labels."io.kubernetes.pod.uid"'
_CONTAINER = 'labels."io.kubernetes.container.name"'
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
        self._signal(f"{_NAMESPACE}==kube-system,{_CONTAINER}=={component}", signal)

    def kill_workloads(self) -> None:
        self._signal(f"{_NAMESPACE}!=kube-system", "SIGKILL")

    def kill_container(self, pod_uid: str, name: str) -> bool:
        """Says whether it was running."""
        return self._signal(f"{_POD}=={pod_uid},{_CONTAINER}=={name}", "SIGKILL")

    def save_logs(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "journal.log").write_text(self.run("journalctl", "--no-pager", "--lines=20000"))
        self.engine.run("cp", f"{self.name}:/var/log/pods", folder / "pods")

    def _signal(self, labels: str, signal: str) -> bool:
        chosen = f'labels."io.cri-containerd.kind"==container,{labels}'
        containers = set(self.run(*_CTR, "containers", "list", "--quiet", chosen).split())
        running = containers & self._tasks()
        for container in running:
            try:
                self.run(*_CTR, "tasks", "kill", f"--signal={signal}", container)
            except HarnessError as error:
                if "already finished" not in str(error) and container in self._tasks():  # or it has ended since
                    raise
        return bool(running)

    def _tasks(self) -> set[str]:
        """The containers that are running."""
        rows = map(str.split, self.run(*_CTR, "tasks", "list").splitlines())
        return {row[0] for row in rows if "RUNNING" in row}
