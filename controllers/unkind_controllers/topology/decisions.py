"""The four decisions that are easy to get wrong, made correctly."""

from collections.abc import Callable
from dataclasses import dataclass

from unkind_controllers.topology.graph import Node, Pair
from unkind_controllers.topology.selectors import Selection

Pairs = frozenset[Pair]


def diff_pairwise(old: Pairs, new: Pairs) -> tuple[Pairs, Pairs]:
    """What to remove, and what to add."""
    return old - new, new - old


def selector_is_unchanged(copied: Selection) -> bool:
    """If it has changed, whoever changed it has already matched it against the target's present labels."""
    return copied.is_current


def is_still_garbage(seen: Node, stored: Node) -> bool:
    return stored is seen and stored.is_garbage


def own_deadline(event_began: float, handler_begins: float, timeout: float) -> float:
    return handler_begins + timeout


@dataclass(frozen=True)
class Decisions:
    diff_references: Callable[[Pairs, Pairs], tuple[Pairs, Pairs]] = diff_pairwise
    may_apply_match: Callable[[Selection], bool] = selector_is_unchanged
    may_collect: Callable[[Node, Node], bool] = is_still_garbage
    deadline: Callable[[float, float, float], float] = own_deadline
