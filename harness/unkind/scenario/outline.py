"""What is known of a scenario before it plays: what it declares, and what the steps so far have done."""

from dataclasses import dataclass, field
from pathlib import Path

from unkind.clusters.plane import APISERVER, CLIENT_COMPONENTS, ETCD
from unkind.faults.fault import Fault
from unkind.faults.target import Sort
from unkind.model.errors import UsageError, suggest
from unkind.model.spec import Mistake
from unkind.run.install.manifests import Release
from unkind.run.targets import WEBHOOK, sort_of
from unkind.scenario.document import ControllerKeys

Process = tuple[str, str]  # the cluster and the name of a controller, or of a component that acts as one


@dataclass
class Outline:
    folder: Path
    clusters: list[str]
    controllers: dict[str, ControllerKeys] = field(default_factory=dict)
    versions: dict[str, str | None] = field(default_factory=dict)  # of Kubernetes, as each cluster names it
    releases: dict[str, Release] = field(default_factory=dict)  # what each operator has installed by now
    is_open: bool = False  # a pytest test makes the clusters and controllers, so any name may be right
    has_gaps: bool = False  # an earlier step could not be read, so it may have done anything
    is_set_up: bool = False
    by_move: set[str] = field(default_factory=set)  # the faults that come and go with the test's moves
    components: list[Process] = field(default_factory=list)  # to be moved behind the proxy before the first step
    running: set[Process] = field(default_factory=set)
    started: set[str] = field(default_factory=set)
    faults: dict[str, Fault] = field(default_factory=dict)
    standing_checks: set[tuple[str, str]] = field(default_factory=set)

    def cluster(self, name: str | None) -> str:
        if name and name not in self.clusters and not self.is_open:
            raise Mistake(f"There is no cluster '{name}'. {suggest(name, self.clusters)}", "cluster")
        if not self.clusters:
            raise UsageError("The test made no cluster to check. Call lab.cluster() in it.")
        return name or self.clusters[0]

    def kubernetes(self, controller: str) -> str | None:
        return self.versions.get(self.cluster(self.controllers[controller].cluster))

    def process(self, name: str, cluster: str | None) -> Process:
        if name in self.controllers:
            return self.cluster(self.controllers[name].cluster), name
        if name not in CLIENT_COMPONENTS:
            known = [*self.controllers, *CLIENT_COMPONENTS]
            raise Mistake(f"There is no controller '{name}'. {suggest(name, known)}", "controller")
        process = self.cluster(cluster), name
        if process not in self.components:
            self.components.append(process)
            self.running.add(process)  # a component runs from the beginning
        return process

    def target(self, name: str, cluster: str | None, key: str = "target") -> Sort:
        sort, (owner, _, way) = sort_of(name), name.partition("/")
        if self.is_open or name in self.controllers:
            return sort
        if name in CLIENT_COMPONENTS:
            self.process(name, cluster)
        elif sort is Sort.PART:
            self.cluster(cluster)
        elif owner not in self.controllers:
            known = [*self.controllers, *CLIENT_COMPONENTS, APISERVER, ETCD, "node"]
            raise Mistake(f"There is no target '{name}'. {suggest(name, known)}", key)
        elif not (way == WEBHOOK and (self.controllers[owner].webhook or self.controllers[owner].install)):
            if way not in self.controllers[owner].links:
                raise Mistake(f"'{owner}' has no '{way}'. Give it 'webhook: true', or the cluster under 'links'.", key)
            return Sort.LINK
        return sort

    def injected(self, name: str) -> Fault | None:
        if name in self.by_move:
            raise UsageError(f"The fault '{name}' has a 'move', so no step can act on it. Give it 'for', or no 'move'.")
        if name not in self.faults and not self.has_gaps:
            hint = suggest(name, self.faults) if self.faults else "Inject it first."
            raise UsageError(f"No fault named '{name}' is injected before this step. {hint}")
        return self.faults.get(name)
