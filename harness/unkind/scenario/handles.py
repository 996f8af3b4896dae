"""The live clusters, controllers and faults of a scenario that is playing."""

from pathlib import Path

from unkind.clusters.flags import as_words, read_flags
from unkind.lab.cluster import Cluster
from unkind.lab.controller import Controller
from unkind.lab.injection import Injection
from unkind.lab.lab import Lab
from unkind.model.objects import Object
from unkind.run.run import Run
from unkind.scenario.document import ControllerKeys, Document
from unkind.scenario.outline import Outline
from unkind.tools.catalog import kubernetes_version, locate


class Handles:
    def __init__(self, run: Run) -> None:
        self.run, self.lab = run, Lab(run)
        self.injections: dict[str, Injection] = {}
        self._controllers: dict[str, Controller] = {}

    def cluster(self, name: str | None) -> Cluster:
        return Cluster(self.run, name or next(iter(self.run.clusters)))

    def process(self, name: str, cluster: str | None = None) -> Controller:
        found = self._controllers.get(name) or self.cluster(cluster).component(name)
        assert isinstance(found, Controller)
        return found

    def set_up(self, document: Document, outline: Outline) -> None:
        self._install(document, outline)
        for name, keys in document.clusters.items():
            kind_config = keys.kind_config and outline.folder / keys.kind_config
            located: Object = {"kind_config": kind_config, "flags": as_words(read_flags(keys.flags, outline.folder))}
            self.lab.cluster(name, **keys.model_dump() | located)
        for name, declared in document.controllers.items():
            self._declare(name, declared, outline.folder)
        for cluster, component in outline.components:
            self.process(component, cluster)

    def _declare(self, name: str, keys: ControllerKeys, folder: Path) -> None:
        common: Object = {"name": name, "cwd": folder / keys.cwd, "cluster": self.cluster(keys.cluster), "start": False}
        common |= keys.model_dump(include={"env", "on_exit"})
        controller: Controller
        if keys.install is None:
            own = keys.model_dump(include={"command", "service_account", "in_cluster", "allow_idle"})
            if keys.runs_kubectl:
                own["command"][0] = common["cluster"].kubectl
            controller = self.lab.controller(**common, **own)
            env = self.run.controllers[name].runner.env
        else:
            own = keys.model_dump(include={"namespace", "within"})
            controller = self.lab.install(**common, **own, **keys.arguments(folder))
            env = self.run.installs[name].env
            if keys.allow_idle:
                del self.run.expected_to_work[name]
        self._controllers[name] = controller
        for cluster, variable in keys.links.items():
            env[variable] = str(controller.link(self.cluster(cluster)).kubeconfig)
        if keys.webhook:
            controller.webhook(**keys.webhook.model_dump())

    def _install(self, document: Document, outline: Outline) -> None:
        """The programs of every cluster, before the first one starts."""
        backends = self.run.shared.backends
        for name, keys in document.clusters.items() if backends.settings.backend != "existing" else ():
            version = kubernetes_version(keys.kubernetes or backends.settings.kubernetes)
            backend = backends.for_cluster(version, simulated=bool(keys.capacity), real=keys.real_kubelet)
            backends.install(backend, version)
            for cluster, component in outline.components:
                if cluster == name:
                    locate(component, version)
