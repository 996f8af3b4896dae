"""Nodes and edges, and the events that their changes give. The caller holds the graph lock."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from unkind_controllers.topology.model import Event, Key, NodeEvent, Object, RelationEvent, UnknownKey
from unkind_controllers.topology.selectors import Selection

# Why an edge exists: a relation's number, and the UID that an owner must have. An edge goes with its last reason.
Reason = tuple[int, str | None]


class Pair(NamedTuple):
    source: Key
    target: Key
    reason: Reason


@dataclass(eq=False, slots=True)
class Node:
    key: Key
    obj: Object | None = None  # None for a placeholder
    labels: dict[str, str] | None = None
    selections: tuple[Selection, ...] = ()
    targets: dict["Node", "Edge"] = field(default_factory=dict)
    sources: dict["Node", "Edge"] = field(default_factory=dict)

    def pairs(self, relations: set[int]) -> frozenset[Pair]:
        """Its edges under these relations, in both directions."""
        if not relations:
            return frozenset()
        ends = [(self, target, edge) for target, edge in self.targets.items()]
        ends += [(source, self, edge) for source, edge in self.sources.items()]
        return frozenset(
            Pair(source.key, target.key, reason)
            for source, target, edge in ends
            for reason in edge.reasons
            if reason[0] in relations
        )

    @property
    def is_garbage(self) -> bool:
        return self.obj is None and not self.targets and not self.sources


class Edge(NamedTuple):
    reasons: tuple[Reason, ...]
    is_announced: bool


# Most edges are alike. Sharing them spares Python's cycle collector, whose passes grow faster than the graph.
_shared_edge = lru_cache(maxsize=1024)(Edge)
_NO_EDGE = Edge((), is_announced=False)


class Graph:
    def __init__(self, emit: Callable[[Event], None], on_garbage: Callable[[Node], None]) -> None:
        self.nodes: dict[Key, Node] = {}
        self._emit, self._on_garbage = emit, on_garbage

    def present(self, key: Key) -> Node:
        node = self.nodes.get(key)
        if node is None or node.obj is None:
            raise UnknownKey(key)
        return node

    def find_or_insert(self, key: Key) -> Node:
        if (node := self.nodes.get(key)) is None:
            node = self.nodes[key] = Node(key)
        return node

    def set_object(self, node: Node, obj: Object) -> None:
        is_new, node.obj = node.obj is None, obj
        self._emit(NodeEvent("add" if is_new else "update", node.key))
        if is_new:
            self._refresh_edges(node)
        else:
            self._tell_upwards(neighbours(node.sources))

    def clear_object(self, node: Node) -> None:
        node.obj = None
        self._refresh_edges(node)
        self._emit(NodeEvent("delete", node.key))
        if node.is_garbage:
            self._on_garbage(node)

    def link(self, pair: Pair) -> None:
        source, target = self.find_or_insert(pair.source), self.find_or_insert(pair.target)
        edge = source.targets.get(target, _NO_EDGE)
        if pair.reason not in edge.reasons:
            self._refresh(source, target, (*edge.reasons, pair.reason))

    def unlink(self, pair: Pair) -> None:
        source, target = self.nodes.get(pair.source), self.nodes.get(pair.target)
        if source is None or target is None or (edge := source.targets.get(target)) is None:
            return
        reasons = tuple(reason for reason in edge.reasons if reason != pair.reason)
        self._refresh(source, target, reasons)
        if not reasons:
            del source.targets[target], target.sources[source]
            for node in (source, target):
                if node.is_garbage:
                    self._on_garbage(node)

    def _refresh_edges(self, node: Node) -> None:
        for target, edge in node.targets.items():
            self._refresh(node, target, edge.reasons)
        for source, edge in node.sources.items():
            self._refresh(source, node, edge.reasons)

    def _refresh(self, source: Node, target: Node, reasons: tuple[Reason, ...]) -> None:
        is_visible = (
            source.obj is not None
            and target.obj is not None
            and any(owner_uid in (None, uid_of(source.obj)) for _, owner_uid in reasons)
        )
        was_visible = source.targets.get(target, _NO_EDGE).is_announced
        source.targets[target] = target.sources[source] = _shared_edge(reasons, is_visible)
        if is_visible != was_visible:
            self._emit(RelationEvent("add" if is_visible else "delete", source.key, target.key))
            self._tell_upwards(iter([source] if source.obj is not None else []))

    def _tell_upwards(self, first: Iterator[Node]) -> None:
        waiting, told = list(first), set[Node]()
        while waiting:
            if (node := waiting.pop()) not in told:
                told.add(node)
                self._emit(NodeEvent("related-update", node.key))
                waiting += neighbours(node.sources)


def neighbours(edges: dict[Node, Edge]) -> Iterator[Node]:
    return (node for node, edge in edges.items() if edge.is_announced)


def uid_of(obj: Object) -> str | None:
    uid: str | None = obj.get("metadata", {}).get("uid")
    return uid
