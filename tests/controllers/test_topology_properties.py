"""One informer thread for each type feeds the graph, freely or overtaking a thread that is held at a pause point."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from controllers.test_topology_checks import CONFIG, PATIENCE, POD, SERVICE, SET, Rig, app, key, obj
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from unkind_controllers.topology.decisions import Decisions
from unkind_controllers.topology.pauses import GARBAGE_SEEN, SELECTORS_MATCHED

one_of = st.sampled_from
CONFIGS = [CONFIG, key("Config", "a", cluster="west")]
SELECTORS = [app("a"), app("b"), None, {}, {"matchLabels": {"app": "a", "tier": "web"}}] + [
    {"matchExpressions": [{"key": "app", "operator": operator, "values": values}]}
    for operator, values in [("In", ["a", "b"]), ("NotIn", ["a"]), ("Exists", []), ("DoesNotExist", [])]
]


def changes_of(keys, **fields):
    bodies = st.builds(obj, one_of("112"), **fields)
    return st.tuples(one_of(keys), one_of([bodies, bodies, st.none()]).flatmap(lambda chosen: chosen))


pods = changes_of(
    [POD, key("Pod", "b"), key("Pod", "a", "far")],
    labels=one_of([{"app": "a"}, {"app": "b"}, {"app": "a", "tier": "web"}, None]),
    owners=one_of([[], [("a", "1")], [("a", "2")], [("a", "1"), ("b", "1")]]),
    configs=st.lists(one_of(CONFIGS), max_size=2),
)
services = changes_of(
    [SERVICE, key("Service", "a", "far")], selector=one_of(SELECTORS), canary=one_of([None, None, app("b")])
)
changes = pods | services | changes_of([SET, key("Set", "b")]) | changes_of(CONFIGS)


class Informers(RuleBasedStateMachine):
    decisions = Decisions()

    def __init__(self):
        super().__init__()
        self.holds, self.released = {}, threading.Event()
        self.rig = Rig(pause=self.pause, decisions=self.decisions)
        self.threads = {kind: ThreadPoolExecutor(1) for kind in ("Pod", "Service", "Set", "Config")}

    def pause(self, point, _):
        if arrived := self.holds.pop(point, None):
            arrived.set()
            self.rig.locks.require(self.released.wait(PATIENCE), "never released")
        time.sleep(0)  # lets another thread into the gap

    def submit(self, change):
        return self.threads[change[0].type].submit(self.rig.put, *change)

    @rule(batch=st.lists(changes, min_size=1, max_size=8))
    def burst(self, batch):
        for future in [self.submit(change) for change in batch]:
            future.result(PATIENCE)

    @rule(first=pods, batch=st.lists(services, min_size=1, max_size=2))
    def overtake_the_pod_informer(self, first, batch):
        self.overtake(SELECTORS_MATCHED, first, batch)

    @rule(first=changes, batch=st.lists(changes, min_size=1, max_size=4))
    def overtake_the_collector(self, first, batch):
        self.overtake(GARBAGE_SEEN, first, batch)

    def overtake(self, point, first, batch):
        self.released.clear()
        arrived = self.holds[point] = threading.Event()
        held, deadline = self.submit(first), time.monotonic() + PATIENCE
        # Not every change leads to the pause point.
        while not (arrived.wait(0.0005) or (held.done() and self.rig.topology.wait_until_idle(0))):
            assert time.monotonic() < deadline, "neither paused nor at rest"
        self.holds.clear()
        self.burst(batch)
        self.released.set()
        held.result(PATIENCE)

    @invariant()
    def is_right_at_rest(self):
        self.rig.check()

    def teardown(self):
        self.released.set()
        with self.rig.topology:
            self.burst([(where, None) for where in list(self.rig.objects)])
            for thread in self.threads.values():
                thread.shutdown()
            self.rig.check()
            assert not any(vars(self.rig.topology._index).values()), "the label index leaks"


TestInformers = Informers.TestCase
TestInformers.settings = settings(max_examples=40, stateful_step_count=20)
