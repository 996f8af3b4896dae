import gc
import sys

import pytest
from controllers.test_topology_checks import CONFIG, POD, SERVICE, SET, app, key, obj, running

from unkind_controllers.topology import ByOwner, BySelector, NodeEvent, RelationEvent, Topology, UnknownKey
from unkind_controllers.topology.bugs import BUGS


@pytest.fixture
def rig():
    with running() as rig:
        yield rig
        rig.check()


def relations(events):
    return [event for event in events if isinstance(event, RelationEvent)]


def term(operator, *values):
    return {"matchExpressions": [{"key": "app", "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize(
    ("selector", "names"),
    [
        (app("a"), "a"),
        (None, ""),
        ({}, "abc"),
        (term("In", "a", "b"), "ab"),
        (term("NotIn", "a"), "bc"),
        (term("Exists"), "ab"),
        (term("DoesNotExist"), "c"),
        (app("a") | term("NotIn", "a"), ""),
    ],
)
def test_a_selector_matches_in_its_own_namespace_and_cluster(rig, order, selector, names):
    changes = [(SERVICE, obj(selector=selector)), (key("Pod", "b"), obj(labels={"app": "b"})), (key("Pod", "c"), obj())]
    changes += [(pod, obj(labels={"app": "a"})) for pod in (POD, key("Pod", "a", "far"), POD._replace(cluster="west"))]
    for change in order(changes):
        rig.put(*change)
    assert rig.topology.targets(SERVICE) == [key("Pod", name) for name in names]


def test_a_reference_across_clusters_is_hidden_until_its_object_appears(rig):
    remote = key("Config", "a", "far", "west")
    assert rig.events_of(POD, obj(configs=[remote])) == [("add", POD)]
    assert (rig.topology.targets(POD), rig.topology.snapshot().placeholders) == ([], {remote})
    assert rig.events_of(remote, obj()) == [("add", remote), ("add", POD, remote), ("related-update", POD)]
    assert (rig.topology.targets(POD), rig.topology.sources(remote)) == ([remote], [POD])
    assert rig.events_of(remote, None) == [("delete", POD, remote), ("related-update", POD), ("delete", remote)]


def test_a_placeholder_goes_with_its_last_reference(rig):
    for name in "ab":
        rig.put(key("Pod", name), obj(configs=[CONFIG]))
    rig.events_of(key("Pod", "b"), None)
    assert rig.topology.snapshot().placeholders == {CONFIG}
    rig.events_of(POD, obj())
    assert not rig.topology.snapshot().placeholders


def test_an_owners_namesake_does_not_own(rig):
    rig.put(POD, obj(owners=[("a", "1")]))
    assert relations(rig.events_of(SET, obj("1"))) == [("add", SET, POD)]
    assert relations(rig.events_of(SET, obj("2"))) == [("delete", SET, POD)]


def test_an_owner_may_be_cluster_scoped():
    with Topology([ByOwner("Set", "Pod", namespaced_owner=False)]) as topology:
        topology.put(key("Set", "a", ""), obj())
        topology.put(POD, obj(owners=[("a", "1")]))
        assert topology.sources(POD) == [key("Set", "a", "")]


def test_a_delete_that_a_relist_hides_behind_a_namesake_is_delivered(rig):
    rig.put(POD, obj("1"))
    assert rig.events_of(POD, obj("2")) == [("delete", POD), ("add", POD)]


@pytest.mark.parametrize("pairs", [["AA"], ["AB", "BA"], ["AB", "BC", "CA"]])
def test_a_cycle_of_types_is_refused(pairs):
    with pytest.raises(ValueError, match=r"cycle \((\w) -> .*\1\)"):
        Topology([ByOwner(*pair) for pair in pairs])


@pytest.mark.parametrize("query", ["get", "targets", "sources"])
@pytest.mark.parametrize("unknown", [CONFIG, key("Pod", "absent"), key("Unheard", "a")])
def test_an_unknown_key_or_placeholder_says_so(rig, query, unknown):
    rig.put(POD, obj(configs=[CONFIG]))
    with pytest.raises(UnknownKey, match=unknown.type):
        getattr(rig.topology, query)(unknown)
    assert rig.events_of(unknown, None) == []


@pytest.mark.parametrize(
    ("where", "body", "complaint"),
    [
        (SERVICE, obj(selector={"app": "a"}), "Wrap plain labels"),
        (SERVICE, obj(selector=term("Near")), "not a selector operator"),
        (POD, obj(configs=[SET]), "the relation is to Config"),
    ],
)
def test_a_bad_object_is_refused_and_the_last_good_one_stays(rig, where, body, complaint):
    rig.put(where, obj())
    with pytest.raises(ValueError, match=complaint):
        rig.put(where, body)
    assert rig.topology.get(where) == obj()


@pytest.mark.parametrize(
    ("options", "told_of_b"), [({}, []), ({"decisions": BUGS["whole-list-diff"]}, ["delete", "add"])]
)
def test_references_are_compared_in_pairs(options, told_of_b):
    a, b, c = configs = [key("Config", name) for name in "abc"]
    with running(**options) as rig:
        for config in configs:
            rig.put(config, obj())
        rig.put(POD, obj(configs=[a, b]))
        events = relations(rig.events_of(POD, obj(configs=[b, c])))
    told = {config: [event.action for event in events if event.target == config] for config in configs}
    assert told == {a: ["delete"], b: told_of_b, c: ["add"]}


def test_an_edge_stays_while_any_selector_matches(rig):
    rig.put(POD, obj(labels={"app": "a"}))
    rig.put(SERVICE, obj(selector=app("a"), canary=term("Exists")))
    for where, body in [
        (SERVICE, obj(selector=app("a"), canary=app("b"))),
        (POD, obj(labels={"app": "b"})),
        (POD, obj(labels={"app": "a"})),
        (SERVICE, obj(selector=app("b"), canary=app("a"))),
        (SERVICE, obj(selector=app("a"), canary=app("b"))),
    ]:
        assert relations(rig.events_of(where, body)) == []
    assert relations(rig.events_of(POD, obj())) == [("delete", SERVICE, POD)]


def test_an_update_travels_up_once_and_never_down(rig):
    pods = [key("Pod", name) for name in "ab"]
    for pod in pods:
        rig.put(pod, obj(labels={"app": "a"}, configs=[CONFIG]))
    rig.put(SERVICE, obj(selector=app("a")))
    rig.put(CONFIG, obj())
    first, *rest = rig.events_of(CONFIG, obj(data="new"))
    assert first == ("update", CONFIG)
    assert sorted(rest) == [NodeEvent("related-update", above) for above in (*pods, SERVICE)]
    assert rig.events_of(SERVICE, obj(selector=app("a"))) == [("update", SERVICE)]


def lines_run_by_a_change(namespaces, where, body):
    lines = []

    def trace(frame, event, _):
        lines.append(event)
        return trace

    with Topology([BySelector("Service", "Pod", lambda service: service["selector"])]) as topology:
        for namespace in ["ns", *map(str, range(namespaces))]:
            for name in "ab":
                topology.put(key("Service", name, namespace), obj(selector=app(name)))
                topology.put(key("Pod", name, namespace), obj(labels={"app": name}))
        previous = sys.gettrace()
        sys.settrace(trace)
        try:
            topology.put(where, body)
        finally:
            sys.settrace(previous)
        assert topology.sources(POD) != [SERVICE]
    return len(lines)


@pytest.mark.parametrize("change", [(POD, obj(labels={"app": "b"})), (SERVICE, obj(selector=term("NotIn", "a")))])
def test_a_relabel_does_not_scan_other_namespaces(change, without_cycle_collector):
    assert lines_run_by_a_change(200, *change) == lines_run_by_a_change(0, *change) > 0


@pytest.fixture
def without_cycle_collector():
    """It could run other tests' finalizers in the middle of a count."""
    gc.disable()
    yield
    gc.enable()
