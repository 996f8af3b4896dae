"""The judges that the topology tests share, and the planted faults that each must notice."""

import threading
from contextlib import contextmanager

import pytest

from unkind_controllers.topology import ByOwner, ByReference, BySelector, Key, NodeEvent, RelationEvent, Topology
from unkind_controllers.topology.decisions import Decisions
from unkind_controllers.topology.model import LockRank

PATIENCE = 10


def key(kind, name, namespace="ns", cluster="east"):
    return Key(kind, cluster, namespace, name)


def obj(uid="1", labels=None, owners=(), **fields):
    references = [{"kind": "Set", "name": name, "uid": owner_uid} for name, owner_uid in owners]
    return {"metadata": {"uid": uid, "labels": labels, "ownerReferences": references}, **fields}


def app(name):
    return {"matchLabels": {"app": name}}


SERVICE, POD, SET, CONFIG = key("Service", "a"), key("Pod", "a"), key("Set", "a"), key("Config", "a")


class CheckedLocks:
    """Faults are kept as well as raised, because the thread that meets one may not be the test's."""

    def __init__(self, patience):
        self.patience, self.faults, self._thread = patience, [], threading.local()

    @property
    def held(self):
        return vars(self._thread).setdefault("held", [])

    def require(self, condition, fault):
        if not condition:
            self.faults.append(fault)
            raise AssertionError(fault)

    def callback(self, function):
        def checked(*arguments):
            self.require(not self.held, "callback under a lock")
            return function(*arguments)

        return checked


class CheckedLock:
    def __init__(self, locks, rank):
        self.locks, self.rank, self.lock = locks, rank, threading.Lock()

    def acquire(self):
        self.locks.require(all(other.rank < self.rank for other in self.locks.held), "lock order")
        self.locks.require(self.lock.acquire(timeout=self.locks.patience), "deadlock")
        self.locks.held.append(self)

    def release(self, *_):
        self.locks.held.remove(self)
        self.lock.release()

    def _is_owned(self):  # threading.Condition asks
        return self in self.locks.held

    __enter__, __exit__ = acquire, release


def selects(selector, labels):
    if selector is None:
        return False
    verdicts = [labels.get(name) == value for name, value in selector.get("matchLabels", {}).items()]
    for term in selector.get("matchExpressions", []):
        has, among = term["key"] in labels, labels.get(term["key"]) in term.get("values", [])
        verdicts.append({"In": among, "NotIn": not among, "Exists": has, "DoesNotExist": not has}[term["operator"]])
    return all(verdicts)


def from_scratch(objects):
    """The edges and the placeholders, by brute force and with none of the library's code."""
    edges, named = set(), set()
    for here, body in objects.items():
        for config in body.get("configs", []):
            named.add(config)
            if config in objects:
                edges.add((here, config))
        for reference in body["metadata"]["ownerReferences"]:
            named.add(owner := key("Set", reference["name"], here.namespace, here.cluster))
            if owner in objects and objects[owner]["metadata"]["uid"] == reference["uid"]:
                edges.add((owner, here))
        for there, other in objects.items():
            is_near = there == key("Pod", there.name, here.namespace, here.cluster)
            labels = other["metadata"]["labels"] or {}
            if is_near and any(selects(body.get(field), labels) for field in ("selector", "canary")):
                edges.add((here, there))
    return edges, named - objects.keys()


def replay(events):
    nodes, edges = set(), set()
    for event in events:
        members, member = (nodes, event.key) if isinstance(event, NodeEvent) else (edges, event[1:])
        assert (member in members) == (event.action != "add"), f"out of order: {event}"
        if event.action == "add":
            assert members is nodes or set(member) <= nodes, f"out of order: {event}"
            members.add(member)
        elif event.action == "delete":
            assert not any(member in edge for edge in edges), f"out of order: {event}"
            members.remove(member)
    return nodes, edges


class Rig:
    """A topology under checked locks, with a record of what went in and what came out."""

    def __init__(self, patience=PATIENCE, pause=None, **options):
        self.locks, self.objects, self.events = CheckedLocks(patience), {}, []
        callback = self.locks.callback
        relations = [
            BySelector("Service", "Pod", callback(lambda service: service.get("selector"))),
            BySelector("Service", "Pod", callback(lambda service: service.get("canary"))),
            ByOwner("Set", "Pod"),
            ByReference("Pod", "Config", callback(lambda _, pod: pod.get("configs", []))),
        ]
        self.topology = Topology(
            relations, new_lock=lambda rank: CheckedLock(self.locks, rank), pause=pause and callback(pause), **options
        )
        self.topology.on_node(callback(self._record), timeout=2 * PATIENCE)
        self.topology.on_relation(callback(self._record), timeout=2 * PATIENCE)

    def _record(self, event, cancelled):
        self.topology.snapshot()  # with the next line, takes both locks: nobody may hold one while awaiting a handler
        self.topology.metrics()
        self.events.append(event)

    def put(self, where, body):
        """None removes."""
        if body is None:
            self.topology.remove(where)
            self.objects.pop(where, None)
        else:
            self.topology.put(where, body)
            self.objects[where] = body

    def events_of(self, where, body):
        self.check()
        before = len(self.events)
        self.put(where, body)
        self.check()
        return self.events[before:]

    def check(self):
        assert not self.locks.faults, self.locks.faults
        assert self.topology.wait_until_idle(PATIENCE), "never at rest"
        assert not self.locks.faults, self.locks.faults
        stored = self.topology._graph.nodes
        for node in stored.values():
            for side, opposite in (("targets", "sources"), ("sources", "targets")):
                for other, edge in getattr(node, side).items():
                    assert stored.get(other.key) is other, "an edge to a detached node"
                    assert getattr(other, opposite).get(node) is edge, "a one-sided edge"
        snapshot, (edges, placeholders) = self.topology.snapshot(), from_scratch(self.objects)
        assert snapshot.nodes == set(self.objects), "wrong nodes"
        assert not snapshot.edges - edges, "a stale edge"
        assert not edges - snapshot.edges, "a missing edge"
        assert snapshot.placeholders == placeholders, "wrong placeholders"
        assert replay(self.events) == (snapshot.nodes, edges), "the replay differs"


@contextmanager
def running(**options):
    rig = Rig(**options)
    with rig.topology:
        yield rig


def one_sided_edge(rig):
    rig.topology._graph.nodes[POD].sources.clear()


def callback_under_lock(rig):
    with pytest.raises(AssertionError), rig.topology._lock:
        rig.put(POD, obj())


def inverted_locks(rig):
    with pytest.raises(AssertionError), rig.topology._delivery._changed:
        rig.topology.snapshot()


@pytest.mark.parametrize(
    ("plant", "complaint"),
    [
        (one_sided_edge, "one-sided"),
        (callback_under_lock, "callback under a lock"),
        (inverted_locks, "lock order"),
        (lambda rig: rig.topology._graph.nodes.pop(POD), "detached"),
        (lambda rig: rig.topology._graph.find_or_insert(CONFIG), "wrong placeholders"),
        (lambda rig: rig.objects.pop(POD), "wrong nodes"),
        (lambda rig: rig.objects.update({POD: obj()}), "stale edge"),
        (lambda rig: rig.events.remove(RelationEvent("add", SERVICE, POD)), "replay differs"),
        (lambda rig: rig.events.insert(0, RelationEvent("delete", SERVICE, POD)), "out of order"),
        (lambda rig: rig.events.append(NodeEvent("delete", POD)), "out of order"),
    ],
)
def test_a_planted_fault_is_noticed(plant, complaint):
    with running() as rig:
        rig.put(SERVICE, obj(selector=app("a")))
        rig.events_of(POD, obj(labels={"app": "a"}))
        plant(rig)
        with pytest.raises(AssertionError, match=complaint):
            rig.check()


def test_collection_turned_off_is_noticed():
    with running(decisions=Decisions(may_collect=lambda *_: False)) as rig:
        rig.events_of(POD, obj(configs=[CONFIG]))
        with pytest.raises(AssertionError, match="wrong placeholders"):
            rig.events_of(POD, obj())


def test_a_lock_that_never_comes_free_fails_instead_of_hanging():
    lock = CheckedLock(CheckedLocks(patience=0.01), LockRank.GRAPH)
    holder = threading.Thread(target=lock.acquire)
    holder.start()
    holder.join()
    with pytest.raises(AssertionError, match="deadlock"):
        lock.acquire()
