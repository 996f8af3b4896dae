"""The cluster's own parts as targets for faults."""

import functools

from unkind.clusters.existing import cannot_undo
from unkind.clusters.plane import APISERVER, CLIENT_COMPONENTS, CONTROLLER_MANAGER, ETCD, NODE
from unkind.lab.controller import Controller
from unkind.lab.effects import ProcessEffect
from unkind.lab.injection import Injection, checked
from unkind.lab.launch import Launch
from unkind.lab.run import Run
from unkind.lab.site import Site
from unkind.model.errors import UsageError, suggest
from unkind.model.fault import Fault, Level


class Component:
    """kube-apiserver, etcd or a node. Made by `Cluster.component`."""

    def __init__(self, run: Run, site: Site, part: str) -> None:
        self._run, self._site, self._part = run, site, part

    def inject(self, fault: Fault, name: str | None = None) -> Injection:
        """`kill` or `freeze`."""
        site, plane, part = self._site, self._site.plane, self._part
        if checked(fault).level is not Level.PROCESS:
            raise UsageError(
                f"{part} takes only kill and freeze. Inject {fault.kind} into the controller that should suffer it."
            )
        if fault.kind == "kill":
            harm, cure = functools.partial(plane.kill, part), functools.partial(plane.revive, part)
        else:
            harm, cure = (functools.partial(plane.set_frozen, part, frozen) for frozen in (True, False))
        effect = ProcessEffect(fault, lambda: site.strike(part, harm), lambda: site.recover(part, cure))
        injection = Injection(self._run, f"{site.name}/{part}", fault, effect, None, name)
        self._run.before_verdict.callback(injection.heal)  # the recording can be completed only afterwards
        return injection


class Components:
    def __init__(self, run: Run, site: Site) -> None:
        self._run, self._site = run, site
        self._taken: dict[str, Controller] = {}

    @property
    def is_manager_taken(self) -> bool:
        return CONTROLLER_MANAGER in self._taken

    def get(self, name: str) -> Controller | Component:
        plane = self._site.plane
        nodes = [NODE + node for node in plane.node_names]
        name = nodes[0] if name == "node" and len(nodes) == 1 else name
        known = [*CLIENT_COMPONENTS, APISERVER, ETCD, *nodes]
        if name not in known:
            raise UsageError(f"Cluster {self._site.name} has no component '{name}'. {suggest(name, known)}")
        if not plane.is_ours:
            raise cannot_undo(name)
        if name not in CLIENT_COMPONENTS:
            return Component(self._run, self._site, name)
        if name not in self._taken:
            self._taken[name] = self._take_over(name)
        return self._taken[name]

    def _take_over(self, component: str) -> Controller:
        plane = self._site.plane
        is_first = component not in self._run.controllers
        launch = Launch(plane.component_command(component, "$(KUBECONFIG)"), {"GOGC": "400"}, plane.folder)
        controller = Controller(
            self._run, self._site, component if is_first else f"{component}-{self._site.name}", launch
        )
        plane.kill(component)
        controller.start()
        controller.wait_for_request(verb="watch", resource="pods", within="60s")
        return controller
