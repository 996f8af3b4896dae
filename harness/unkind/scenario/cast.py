"""The clusters and controllers that a scenario declares, and their live handles while it plays."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from unkind.clusters.plane import APISERVER, CLIENT_COMPONENTS, ETCD, NODE, check_nodes
from unkind.faults.target import Sort
from unkind.lab.cluster import Cluster
from unkind.lab.component import Component
from unkind.lab.controller import Controller
from unkind.lab.injection import Injection
from unkind.lab.lab import Lab
from unkind.lab.link import Link
from unkind.lab.webhook import Webhook
from unkind.model.errors import UsageError, suggest
from unkind.model.objects import Object
from unkind.model.spec import Mistake
from unkind.model.units import quantity
from unkind.run.run import Run
from unkind.runners.host import HostRunner
from unkind.settings import existing_file
from unkind.tools.catalog import kubernetes_version, locate

Target = Controller | Link | Webhook | Component
_SCRIPTS = (".py", ".sh", ".js", ".rb", ".jar")


def reading(key: str, read: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return read(*arguments)
    except UsageError as error:
        raise Mistake((str(error)), key) from None


def as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


@dataclass
class Stage:
    run: Run
    lab: Lab
    clusters: dict[str, Cluster] = field(default_factory=dict)
    controllers: dict[str, Controller] = field(default_factory=dict)
    injections: dict[str, Injection] = field(default_factory=dict)

    def process(self, cluster: str, name: str) -> Controller:
        found = self.controllers.get(name) or self.clusters[cluster].component(name)
        assert isinstance(found, Controller)
        return found


class Cast:
    def __init__(self, document: Object, folder: Path) -> None:
        self.folder = folder
        self.clusters: dict[str, Object] = {n: s or {} for n, s in document.get("clusters", {"main": {}}).items()}
        self.controllers: dict[str, Object] = document.get("controllers", {})
        self.components: list[tuple[str, str]] = []  # to be moved behind the proxy before the first step

    def cluster(self, holder: Object) -> str:
        name: str = holder.get("cluster", next(iter(self.clusters)))
        if name not in self.clusters:
            raise Mistake((f"There is no cluster '{name}'. {suggest(name, self.clusters)}"), "cluster")
        return name

    def process(self, holder: Object, key: str = "controller") -> tuple[str, str]:
        """(cluster, name) of a controller, or of a component that can act as one."""
        name = holder[key]
        if name in self.controllers:
            return self.cluster(self.controllers[name]), name
        if name not in CLIENT_COMPONENTS:
            known = [*self.controllers, *CLIENT_COMPONENTS]
            raise Mistake((f"There is no controller '{name}'. {suggest(name, known)}"), key)
        self.components.append((self.cluster(holder), name))
        return self.components[-1]

    def target(self, holder: Object) -> tuple[Callable[[Stage], Target], Sort]:
        """How to find a fault's target on the stage, and its sort."""
        name = holder["target"]
        owner, _, part = name.partition("/")
        if name in self.controllers or name in CLIENT_COMPONENTS:
            process = self.process(holder, "target")
            return lambda stage: stage.process(*process), Sort.CONTROLLER
        if name in (APISERVER, ETCD, "node") or (name.startswith(NODE) and owner not in self.controllers):
            cluster = self.cluster(holder)
            return lambda stage: stage.clusters[cluster].component(name), Sort.PART
        if part == "webhook" and self.controllers.get(owner, {}).get("webhook", False) is not False:
            return lambda stage: stage.controllers[owner].webhook(), Sort.WEBHOOK
        if part in self.controllers.get(owner, {}).get("links", {}):
            return lambda stage: stage.controllers[owner].link(stage.clusters[part]), Sort.LINK
        if owner in self.controllers:
            raise Mistake(
                (f"'{owner}' has no '{part}'. Give it 'webhook: true', or the cluster under 'links'."), "target"
            )
        known = [*self.controllers, *CLIENT_COMPONENTS, APISERVER, ETCD, "node"]
        raise Mistake((f"There is no target '{name}'. {suggest(name, known)}"), "target")

    def verify_cluster(self, name: str) -> None:
        spec = self.clusters[name]
        reading("nodes", check_nodes, spec.get("nodes", 1))
        if "kubernetes" in spec:
            reading("kubernetes", kubernetes_version, spec["kubernetes"])
        if "kindConfig" in spec:
            reading("kindConfig", existing_file, self.folder / spec["kindConfig"])
        for amount in spec.get("capacity", {}).values():
            reading("capacity", quantity, amount)

    def verify_controller(self, name: str) -> None:
        spec = self.controllers[name]
        if name in (*CLIENT_COMPONENTS, APISERVER, ETCD, "node"):
            raise UsageError(f"'{name}' is a part of the cluster, and needs no declaring. Rename this controller.")
        self.cluster(spec)
        for cluster in spec.get("links", {}):
            reading("links", self.cluster, {"cluster": cluster})
        launch = reading("command", self._launch, spec)
        reading("command", launch.verify)
        for script in launch.command[1:2]:
            if script.endswith(_SCRIPTS) and "$(" not in script and not (launch.cwd / script).exists():
                raise Mistake((f"There is no file {launch.cwd / script}. Correct the path."), "command")

    def set_up(self, run: Run) -> Stage:
        lab = Lab(run)
        stage = Stage(run, lab)
        self._install(run)
        for name, spec in self.clusters.items():
            stage.clusters[name] = lab.cluster(
                name,
                nodes=spec.get("nodes", 1),
                kubernetes=spec.get("kubernetes"),
                feature_gates=spec.get("featureGates"),
                capacity=spec.get("capacity"),
                real_kubelet=spec.get("realKubelet", False),
                kind_config=spec.get("kindConfig") and self.folder / spec["kindConfig"],
            )
        for name, spec in self.controllers.items():
            stage.controllers[name] = self._set_up_controller(stage, name, spec)
        for cluster, component in self.components:
            stage.clusters[cluster].component(component)
        return stage

    def _install(self, run: Run) -> None:
        """The programs of every cluster, before the first one starts."""
        backends = run.shared.backends
        if backends.settings.backend == "existing":
            return
        for name, spec in self.clusters.items():
            version = kubernetes_version(spec.get("kubernetes", backends.settings.kubernetes))
            backend = backends.for_cluster(
                version, simulated=bool(spec.get("capacity")), real=spec.get("realKubelet", False)
            )
            backends.install(backend, version)
            for cluster, component in self.components:
                if cluster == name:
                    locate(component, version)

    def _set_up_controller(self, stage: Stage, name: str, spec: Object) -> Controller:
        launch = self._launch(spec)
        controller = stage.lab.controller(
            launch.command,
            stage.clusters[self.cluster(spec)],
            name=name,
            env=launch.env,
            cwd=launch.cwd,
            service_account=spec.get("serviceAccount"),
            on_exit=spec.get("onExit", "fail"),
            start=False,
            allow_idle=spec.get("allowIdle", False),
        )
        for cluster, variable in spec.get("links", {}).items():
            stage.run.controllers[name].runner.env[variable] = str(controller.link(stage.clusters[cluster]).kubeconfig)
        if (webhook := spec.get("webhook", False)) is not False:
            wishes = {} if webhook is True else webhook
            controller.webhook(port=wishes.get("port"), cert_dir=wishes.get("certDir"))
        return controller

    def _launch(self, spec: Object) -> HostRunner:
        try:
            words = shlex.split(spec["command"]) if isinstance(spec["command"], str) else spec["command"]
        except ValueError as error:
            raise UsageError(f"Cannot split the command: {error}. Write it as a list.") from None
        env = {key: as_text(value) for key, value in spec.get("env", {}).items()}
        return HostRunner([as_text(word) for word in words], env, self.folder / spec.get("cwd", ""))
