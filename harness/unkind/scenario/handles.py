"""The live clusters, controllers and faults of a scenario that is playing."""

from unkind.lab.cluster import Cluster
from unkind.lab.controller import Controller
from unkind.lab.injection import Injection
from unkind.lab.lab import Lab
from unkind.run.run import Run
from unkind.scenario.document import Document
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
            self.lab.cluster(name, **keys.model_dump(exclude={"kind_config"}), kind_config=kind_config)
        for name, declared in document.controllers.items():
            controller = self._controllers[name] = self.lab.controller(
                **declared.model_dump(exclude={"cluster", "cwd", "links", "webhook"}),
                cluster=self.cluster(declared.cluster),
                cwd=outline.folder / declared.cwd,
                name=name,
                start=False,
            )
            for cluster, variable in declared.links.items():
                self.run.controllers[name].runner.env[variable] = str(controller.link(self.cluster(cluster)).kubeconfig)
            if declared.webhook:
                controller.webhook(**declared.webhook.model_dump())
        for cluster, component in outline.components:
            self.process(component, cluster)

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
