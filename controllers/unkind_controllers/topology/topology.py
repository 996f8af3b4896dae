"""The graph as its users see it: fed by many threads, queried by others, and cleared of empty placeholders."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from unkind_controllers.topology.decisions import Decisions, Pairs, diff_pairwise
from unkind_controllers.topology.graph import Graph, Node, Pair, neighbours, uid_of
from unkind_controllers.topology.handlers import Delivery, Handler, Metrics
from unkind_controllers.topology.model import Key, LockFactory, LockRank, NodeEvent, Object, RelationEvent, plain_lock
from unkind_controllers.topology.pauses import GARBAGE_SEEN, SELECTORS_MATCHED
from unkind_controllers.topology.relations import ByOwner, ByReference, BySelector, Relation, refuse_cycles
from unkind_controllers.topology.selectors import LabelIndex, Selection, Selector

_NO_PAIRS: Pairs = frozenset()
_CORRECT = Decisions()


@dataclass(frozen=True)
class Snapshot:
    nodes: frozenset[Key]
    edges: frozenset[tuple[Key, Key]]
    placeholders: frozenset[Key]


class Topology:
    """Safe for any number of threads, provided that the changes of one key come in order, as an informer's do."""

    def __init__(
        self,
        relations: Sequence[Relation],
        *,
        pause: Callable[[str, Key], None] | None = None,
        decisions: Decisions = _CORRECT,
        new_lock: LockFactory = plain_lock,
    ) -> None:
        refuse_cycles(relations)
        self._relations, self._pause, self._decisions = list(enumerate(relations)), pause, decisions
        self._selectable = {relation.target for relation in relations if isinstance(relation, BySelector)}
        self._references_from, self._owners_of = defaultdict[str, set[int]](set), defaultdict[str, set[int]](set)
        for number, relation in self._relations:
            if isinstance(relation, ByReference):
                self._references_from[relation.source].add(number)
            elif isinstance(relation, ByOwner):
                self._owners_of[relation.target].add(number)
        self._lock = threading.Condition(new_lock(LockRank.GRAPH))
        self._delivery = Delivery(new_lock(LockRank.QUEUE), decisions.deadline)
        self._graph = Graph(self._delivery.emit, self._found_garbage)
        self._index = LabelIndex()
        self._garbage: deque[Node] = deque()
        self._is_closed = False
        self._collector = threading.Thread(target=self._collect, name="topology-collector", daemon=True)
        self._collector.start()

    def on_node(self, handler: Callable[[NodeEvent, threading.Event], object], *, timeout: float = 1) -> None:
        """The handler gets the event, and a signal that is set when its time is up."""
        self._add_handler("node", Handler(handler, timeout))

    def on_relation(self, handler: Callable[[RelationEvent, threading.Event], object], *, timeout: float = 1) -> None:
        self._add_handler("relation", Handler(handler, timeout))

    def put(self, key: Key, obj: Object) -> None:
        """Adds or updates an object, which the caller must not change afterwards."""
        references, owners, selectors = self._resolve(key, obj)  # the user's code, so outside the lock
        labels = obj.get("metadata", {}).get("labels") or {}
        with self._lock:
            node = self._graph.find_or_insert(key)
            if node.obj is not None and uid_of(node.obj) != uid_of(obj):
                self._remove(node)
            self._graph.set_object(node, obj)
            self._declare(node, references, owners, selectors)
            copies = self._relabel(node, labels)
        if not copies:
            return
        matches = [(selection, selection.selector.matches(labels)) for selection in copies]
        matches.sort(key=lambda match: not match[1])  # an edge that only changes its reason must not flicker
        if self._pause:
            self._pause(SELECTORS_MATCHED, key)
        with self._lock:
            for selection, is_match in matches:
                if self._decisions.may_apply_match(selection):
                    self._select(selection, key, is_match)

    def remove(self, key: Key) -> None:
        with self._lock:
            if (node := self._graph.nodes.get(key)) and node.obj is not None:
                self._remove(node)

    def get(self, key: Key) -> Object:
        with self._lock:
            return self._graph.present(key).obj or {}

    def targets(self, key: Key) -> list[Key]:
        with self._lock:
            return sorted(node.key for node in neighbours(self._graph.present(key).targets))

    def sources(self, key: Key) -> list[Key]:
        with self._lock:
            return sorted(node.key for node in neighbours(self._graph.present(key).sources))

    def snapshot(self) -> Snapshot:
        with self._lock:
            nodes = self._graph.nodes.values()
            return Snapshot(
                nodes=frozenset(node.key for node in nodes if node.obj is not None),
                edges=frozenset((node.key, target.key) for node in nodes for target in neighbours(node.targets)),
                placeholders=frozenset(node.key for node in nodes if node.obj is None),
            )

    def metrics(self) -> Metrics:
        return self._delivery.metrics()

    def wait_until_idle(self, timeout: float = 30) -> bool:
        """Until the garbage is collected and the events are delivered. Returns whether that happened in time."""
        deadline = time.monotonic() + timeout
        with self._lock:
            is_collected = self._lock.wait_for(lambda: not self._garbage, timeout)
        return is_collected and self._delivery.wait_until_idle(deadline - time.monotonic())

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._lock.notify_all()
        self._collector.join()
        self._delivery.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _add_handler(self, kind: str, handler: Handler) -> None:
        if not 0 < handler.timeout < threading.TIMEOUT_MAX:
            raise ValueError(f"A handler's timeout is a positive, finite number of seconds, not {handler.timeout}.")
        with self._lock:
            self._delivery.handlers[kind] += (handler,)

    def _resolve(self, key: Key, obj: Object) -> tuple[Pairs, Pairs, dict[int, Selector]]:
        references, owners, selectors = set[Pair](), set[Pair](), {}
        for number, relation in self._relations:
            if isinstance(relation, ByReference) and relation.source == key.type:
                for target in relation.references(key, obj):
                    if target.type != relation.target:
                        raise ValueError(f"{key} refers to {target}, but the relation is to {relation.target}.")
                    references.add(Pair(key, target, (number, None)))
            elif isinstance(relation, ByOwner) and relation.target == key.type:
                namespace = key.namespace if relation.namespaced_owner else ""
                for owner in obj.get("metadata", {}).get("ownerReferences") or ():
                    if owner["kind"] == relation.source:
                        source = Key(relation.source, key.cluster, namespace, owner["name"])
                        owners.add(Pair(source, key, (number, owner.get("uid"))))
            elif isinstance(relation, BySelector) and relation.source == key.type:
                selector = relation.selector(obj)
                if selector is not None:
                    selectors[number] = Selector.parse(selector)
        return frozenset(references), frozenset(owners), selectors

    def _remove(self, node: Node) -> None:
        self._graph.clear_object(node)
        self._declare(node, _NO_PAIRS, _NO_PAIRS, {})
        for selection in self._relabel(node, None):
            self._select(selection, node.key, is_match=False)

    def _declare(self, node: Node, references: Pairs, owners: Pairs, selectors: dict[int, Selector]) -> None:
        """Brings the edges that this node's own object calls for up to date."""
        for removed, added in (
            self._decisions.diff_references(node.pairs(self._references_from[node.key.type]), references),
            diff_pairwise(node.pairs(self._owners_of[node.key.type]), owners),
        ):
            for pair in removed:
                self._graph.unlink(pair)
            for pair in added:
                self._graph.link(pair)
        self._reselect(node, selectors)

    def _reselect(self, node: Node, selectors: dict[int, Selector]) -> None:
        """Links before it unlinks, so that an edge that only changes its reason does not flicker."""
        old = node.selections
        kept = {each.relation: each for each in old if each.selector == selectors.get(each.relation)}
        new = {n: kept.get(n) or self._start_selection(node.key, n, selector) for n, selector in selectors.items()}
        node.selections = tuple(new.values())
        for selection in old:
            if (successor := new.get(selection.relation)) is not selection:
                selection.is_current = False
                self._index.remove_selection(selection)
                for key in selection.selected - (successor.selected if successor else set()):
                    self._select(selection, key, is_match=False)

    def _start_selection(self, source: Key, relation: int, selector: Selector) -> Selection:
        scope = (self._relations[relation][1].target, source.cluster, source.namespace)
        selection = Selection(source, relation, scope, selector)
        self._index.add_selection(selection)
        for key in self._index.candidate_targets(selection):
            if (target := self._graph.nodes.get(key)) and selector.matches(target.labels or {}):
                self._select(selection, key, is_match=True)
        return selection

    def _relabel(self, node: Node, labels: dict[str, str] | None) -> set[Selection]:
        """Stores the labels, and returns the selections that the change may concern."""
        old, node.labels = node.labels, labels
        concerned: set[Selection] = set()
        if old != labels and node.key.type in self._selectable:
            for version, update in ((old, self._index.remove_target), (labels, self._index.add_target)):
                if version is not None:
                    update(node.key, version)
                    concerned |= self._index.candidate_selections(node.key, version)
        return concerned

    def _select(self, selection: Selection, target: Key, is_match: bool) -> None:
        pair = Pair(selection.source, target, (selection.relation, None))
        if is_match:
            selection.selected.add(target)
            self._graph.link(pair)
        else:
            selection.selected.discard(target)
            self._graph.unlink(pair)

    def _found_garbage(self, node: Node) -> None:
        self._garbage.append(node)
        self._lock.notify_all()

    def _collect(self) -> None:
        while True:
            with self._lock:
                self._lock.wait_for(lambda: self._garbage or self._is_closed)
                if self._is_closed:
                    return
                seen = self._garbage[0]
                is_garbage = seen.is_garbage and self._graph.nodes.get(seen.key) is seen
            if is_garbage and self._pause:
                self._pause(GARBAGE_SEEN, seen.key)
            with self._lock:
                if is_garbage and self._decisions.may_collect(seen, self._graph.nodes[seen.key]):
                    del self._graph.nodes[seen.key]
                self._garbage.popleft()
                self._lock.notify_all()
