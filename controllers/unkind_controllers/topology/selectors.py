"""Label selectors, and the index that keeps a match from scanning."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from unkind_controllers.topology.model import Key, Object

Label = tuple[str, str]
Scope = tuple[str, str, str]  # the targets' type, cluster and namespace
K = TypeVar("K")
V = TypeVar("V")
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


@dataclass(frozen=True, slots=True)
class Selector:
    labels: frozenset[Label]
    expressions: frozenset[tuple[str, str, frozenset[str]]]

    @classmethod
    def parse(cls, selector: Object) -> "Selector":
        if unknown := selector.keys() - {"matchLabels", "matchExpressions"}:
            raise ValueError(f"A LabelSelector has no {sorted(unknown)}. Wrap plain labels in matchLabels.")
        expressions = frozenset(
            (term["key"], term["operator"], frozenset(term.get("values") or ()))
            for term in selector.get("matchExpressions") or ()
        )
        for _, operator, _ in expressions:
            if operator not in _OPERATORS:
                raise ValueError(f"'{operator}' is not a selector operator. Choose from: {', '.join(_OPERATORS)}.")
        return cls(frozenset((selector.get("matchLabels") or {}).items()), expressions)

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.labels <= labels.items() and all(
            (key in labels if operator.endswith(("Exists", "Exist")) else labels.get(key) in values)
            == (operator in ("In", "Exists"))
            for key, operator, values in self.expressions
        )


@dataclass(eq=False, slots=True)
class Selection:
    """One version of one source's selector. A change makes a new one, so identity tells versions apart."""

    source: Key
    relation: int
    scope: Scope
    selector: Selector
    anchor: Label | None = None
    is_current: bool = True
    selected: set[Key] = field(default_factory=set)


class LabelIndex:
    """Targets by each of their labels, and selections by one label that they require. None stands for any."""

    def __init__(self) -> None:
        self._targets: dict[tuple[Scope, Label | None], set[Key]] = {}
        self._selections: dict[tuple[Scope, Label | None], set[Selection]] = {}

    def add_target(self, key: Key, labels: Mapping[str, str]) -> None:
        for label in (None, *labels.items()):
            self._targets.setdefault((key[:3], label), set()).add(key)

    def remove_target(self, key: Key, labels: Mapping[str, str]) -> None:
        for label in (None, *labels.items()):
            _discard(self._targets, (key[:3], label), key)

    def add_selection(self, selection: Selection) -> None:
        def crowding(label: Label) -> int:
            place = (selection.scope, label)
            return len(self._selections.get(place, ())) + len(self._targets.get(place, ()))

        selection.anchor = min(sorted(selection.selector.labels), key=crowding, default=None)
        self._selections.setdefault((selection.scope, selection.anchor), set()).add(selection)

    def remove_selection(self, selection: Selection) -> None:
        _discard(self._selections, (selection.scope, selection.anchor), selection)

    def candidate_targets(self, selection: Selection) -> Iterable[Key]:
        return self._targets.get((selection.scope, selection.anchor), ())

    def candidate_selections(self, key: Key, labels: Mapping[str, str]) -> set[Selection]:
        return {each for label in (None, *labels.items()) for each in self._selections.get((key[:3], label), ())}


def _discard(buckets: dict[K, set[V]], place: K, member: V) -> None:
    buckets[place].discard(member)
    if not buckets[place]:
        del buckets[place]
