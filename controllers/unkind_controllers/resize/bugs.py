"""The upstream bug, and two false cures for it that the scenarios must see through."""

from ..runtime.objects import Object
from .agent import Decisions
from .sizes import Change, Size, wanted_size
from .tenant import Tenant


def _after_a_runtime_event(applied: list[Change]) -> bool:
    """kubernetes/kubernetes #125559: a memory request causes no event, so its status waits for the resync."""
    return any(change.reaches_the_runtime for change in applied)


def _always(applied: list[Change]) -> bool:
    return True


def _size_in_the_spec(pod: Object, tenant: Tenant) -> Size:
    """Never late, and untrue whenever the resize has to wait."""
    return wanted_size(pod)


BUGS = {
    "stale-status": Decisions(syncs_again=_after_a_runtime_event),
    "hot-loop": Decisions(syncs_again=_always),
    "echo-spec": Decisions(size_to_report=_size_in_the_spec),
}
