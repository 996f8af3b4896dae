"""What the agent knows of an admitted pod. It stands in for the container runtime too: nothing is executed."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from ..resources import Resources
from ..runtime.objects import Object, timestamp
from .release import Release
from .sizes import Change, Obstacle, Size, changes, demand, restarted_by, wanted_size


class Run(NamedTuple):
    restarts: int
    since: str


@dataclass
class Tenant:
    allocated: Size  # what the node has agreed to
    actual: Size  # what the containers have
    held: Resources  # what no other pod may be given
    runs: dict[str, Run]
    obstacle: Obstacle | None = None

    @classmethod
    def of(cls, pod: Object) -> Self:
        """The pod as its status describes it; a new one, as its spec does."""
        size = wanted_size(pod)
        runs = dict.fromkeys(size, Run(0, timestamp()))
        status = pod["status"]
        for reported in (*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])):
            name = reported["name"]
            size[name] = reported.get("resources", size[name])
            state = reported["state"].get("running") or reported["state"].get("terminated") or {}
            runs[name] = Run(reported["restartCount"], state.get("startedAt") or runs[name].since)
        return cls(allocated=size, actual=size, held=demand(pod, size), runs=runs)

    @property
    def is_resizing(self) -> bool:
        return bool(changes(self.actual, self.allocated))

    def actuate(self, pod: Object, release: Release) -> list[Change]:
        """Give the containers what is allocated to them, and return what that changed."""
        applied = changes(self.actual, self.allocated)
        for name in restarted_by(applied, pod, release):
            self.runs[name] = Run(self.runs[name].restarts + 1, timestamp())
        self.actual = self.allocated
        return applied
