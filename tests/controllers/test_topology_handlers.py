import threading

import pytest
from controllers.test_topology_checks import CONFIG, PATIENCE, POD, obj

from unkind_controllers.topology import ByReference, Topology
from unkind_controllers.topology.bugs import BUGS
from unkind_controllers.topology.handlers import Metrics

RELATIONS = [ByReference("Pod", "Config", lambda *_: [CONFIG])]
NONE = {"node": 0, "relation": 0}
each_kind = pytest.mark.parametrize("kind", list(NONE))


@pytest.fixture
def topology():
    with Topology(RELATIONS) as topology:
        yield topology


def deliver_one(topology, kind, *handlers):
    topology.put(CONFIG, obj())
    for handler, timeout in handlers:
        getattr(topology, f"on_{kind}")(handler, timeout=timeout)
    topology.put(POD if kind == "relation" else CONFIG, obj())
    assert topology.wait_until_idle(PATIENCE)


@each_kind
@pytest.mark.parametrize("error", [RuntimeError, SystemExit])
def test_an_exception_is_counted_and_the_next_handler_runs(topology, kind, error):
    calls = []

    def fail(*_):
        calls.append("first")
        raise error

    deliver_one(topology, kind, (fail, PATIENCE), (lambda _, cancelled: calls.append(cancelled.is_set()), PATIENCE))
    assert calls == ["first", False]
    assert topology.metrics() == Metrics(NONE, NONE | {kind: 1}, NONE, 0)


@each_kind
def test_a_handler_that_overruns_is_cancelled_and_holds_nobody_up(topology, kind):
    was_cancelled, finish, later = threading.Event(), threading.Event(), []

    def stubborn(_, cancelled):
        if cancelled.wait(PATIENCE):
            was_cancelled.set()
        finish.wait(PATIENCE)

    deliver_one(topology, kind, (stubborn, 0.02), (lambda _, cancelled: later.append(cancelled.is_set()), PATIENCE))
    assert was_cancelled.wait(PATIENCE)
    assert later == [False]
    assert topology.metrics() == Metrics(NONE | {kind: 1}, NONE, NONE, 1)
    finish.set()


@pytest.mark.parametrize(("options", "runs"), [({}, True), ({"decisions": BUGS["shared-deadline"]}, False)])
def test_a_handler_runs_although_the_one_before_used_all_its_time(options, runs):
    ran = threading.Event()
    with Topology(RELATIONS, **options) as topology:
        deliver_one(
            topology, "node", (lambda _, cancelled: cancelled.wait(PATIENCE), 0.02), (lambda *_: ran.set(), 0.02)
        )
    assert ran.wait(PATIENCE if runs else 0) == runs


def test_closing_cancels_the_handler_drops_the_queue_and_ends_the_threads():
    before, began, outcomes = set(threading.enumerate()), threading.Event(), []

    def block(_, cancelled):
        began.set()
        outcomes.append(cancelled.wait(PATIENCE))

    with Topology(RELATIONS) as topology:
        topology.on_node(block, timeout=2 * PATIENCE)
        topology.on_relation(block)
        topology.put(CONFIG, obj())
        topology.put(POD, obj())
        assert began.wait(PATIENCE)
        assert topology.metrics() == Metrics(NONE, NONE, {"node": 2, "relation": 1}, 1)
        assert not topology.wait_until_idle(0)
    topology.put(POD, obj())
    assert outcomes == [True]
    assert topology.metrics() == Metrics(NONE, NONE, NONE, 0)
    assert set(threading.enumerate()) <= before


def test_a_handler_may_change_the_graph(topology):
    topology.on_relation(lambda event, _: topology.remove(event.target), timeout=PATIENCE)
    deliver_one(topology, "relation")
    assert topology.snapshot().nodes == {POD}


def test_the_default_timeout_is_one_second(topology):
    topology.on_node(print)
    topology.on_relation(print)
    assert [handler.timeout for (handler,) in topology._delivery.handlers.values()] == [1, 1]


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), float("inf")])
def test_a_timeout_that_cannot_be_kept_is_refused(topology, timeout):
    with pytest.raises(ValueError, match="positive, finite"):
        topology.on_node(print, timeout=timeout)
