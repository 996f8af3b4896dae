"""Each bug replaces one decision with the plausible wrong one (KusionStack/kube-utils #106)."""

from unkind_controllers.topology.decisions import Decisions, Pairs
from unkind_controllers.topology.graph import Node
from unkind_controllers.topology.selectors import Selection


def diff_whole_lists(old: Pairs, new: Pairs) -> tuple[Pairs, Pairs]:
    return (frozenset(), frozenset()) if old == new else (old, new)


def trust_the_copy(copied: Selection) -> bool:
    return True


def collect_by_name(seen: Node, stored: Node) -> bool:
    return True


def one_deadline_for_all(event_began: float, handler_begins: float, timeout: float) -> float:
    return event_began + timeout


BUGS = {
    "whole-list-diff": Decisions(diff_references=diff_whole_lists),
    "stale-selector": Decisions(may_apply_match=trust_the_copy),
    "collection-race": Decisions(may_collect=collect_by_name),
    "shared-deadline": Decisions(deadline=one_deadline_for_all),
}
