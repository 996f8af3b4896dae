"""Each race is forced through a pause point: it breaks the graph under its bug, and not under the fix."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from controllers.test_topology_checks import CONFIG, PATIENCE, POD, SERVICE, app, key, obj, running

from unkind_controllers.topology.bugs import BUGS
from unkind_controllers.topology.decisions import Decisions
from unkind_controllers.topology.pauses import GARBAGE_SEEN, SELECTORS_MATCHED, PausePoints

variants = pytest.mark.parametrize("is_buggy", [True, False], ids=["buggy", "fixed"])


def expect(is_buggy, symptom):
    return pytest.raises(AssertionError, match=symptom) if is_buggy else nullcontext()


@variants
@pytest.mark.parametrize(
    ("before", "after", "service", "symptom"),
    [
        ("c", "a", obj(selector=app("b")), "a stale edge"),
        ("a", "b", obj(selector=app("b")), "a missing edge"),
        ("c", "a", None, "wrong placeholders"),
    ],
    ids=["adds", "mirror", "service-deleted"],
)
def test_stale_selector(is_buggy, before, after, service, symptom):
    points = PausePoints()
    decisions = BUGS["stale-selector"] if is_buggy else Decisions()
    with running(pause=points, decisions=decisions) as rig, ThreadPoolExecutor(1) as pod_informer:
        rig.put(SERVICE, obj(selector=app("a")))
        rig.events_of(POD, obj(labels={"app": before}))
        pause = points.arm(SELECTORS_MATCHED, POD, PATIENCE)
        relabel = pod_informer.submit(rig.put, POD, obj(labels={"app": after}))
        assert pause.reached.wait(PATIENCE)
        rig.put(SERVICE, service)
        pause.release()
        relabel.result(PATIENCE)
        assert not pause.timed_out
        with expect(is_buggy, symptom):
            rig.check()


@variants
@pytest.mark.parametrize(
    ("change", "symptom"),
    [((CONFIG, obj()), "wrong nodes"), ((key("Pod", "b"), obj(configs=[CONFIG])), "detached node")],
    ids=["created", "newly-referenced"],
)
def test_collection_race(is_buggy, change, symptom):
    points = PausePoints()
    with running(pause=points, decisions=BUGS["collection-race"] if is_buggy else Decisions()) as rig:
        rig.events_of(POD, obj(configs=[CONFIG]))
        pause = points.arm(GARBAGE_SEEN, CONFIG, PATIENCE)
        rig.put(POD, obj())
        assert pause.reached.wait(PATIENCE)
        rig.put(*change)
        pause.release()
        with expect(is_buggy, symptom):
            rig.check()
        assert not pause.timed_out


def test_a_pause_is_bounded_and_holds_only_its_own_key():
    points = PausePoints()
    pause = points.arm(GARBAGE_SEEN, CONFIG, limit=0.01)
    points(GARBAGE_SEEN, POD)
    assert not pause.reached.is_set()
    points(GARBAGE_SEEN, CONFIG)
    assert pause.timed_out


def test_an_unknown_pause_point_is_refused():
    with pytest.raises(ValueError, match="Choose from"):
        PausePoints().arm("nowhere", POD)
