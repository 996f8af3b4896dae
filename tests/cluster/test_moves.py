"""The steps that findings are made of: faults at a move, running ahead, patience, and tallies after the set-up."""

import pytest
from support import configmap, script

from unkind import Inconclusive
from unkind.scenario.scenario import Scenario

COPIES = """
watch = api.watch()
while True:
    name = watch.events.get()["object"]["metadata"]["name"]
    if name in ("a", "b"):
        api.create(name + "-copy")
"""
STARTED = [{"start": "op"}, {"await": {"controller": "op", "request": {"verb": "watch"}}}, {"exploreFromHere": None}]
HOLD = {"fault": "hold-watch", "target": "op", "match": {"resource": "configmaps"}}


def copied(name, **more):
    wait = {"name": f"{name}-is-copied", "object": f"configmap/{name}-copy", "exists": True, **more}
    return [{"apply": configmap(name)}, {"eventually": wait}]


@pytest.fixture
def play(lab, tmp_path):
    def play(*steps):
        controllers = {"op": {"command": script(COPIES)}}
        document = {"apiVersion": "unkind/v1", "kind": "Scenario", "controllers": controllers}
        Scenario(tmp_path / "it.yaml", document | {"steps": [*STARTED, *steps]}).play(lab._run)
        return [change.name for change in lab._run.history.changes("main", "configmaps") if change.name[0] in "ab"]

    return play


def test_a_fault_waits_for_its_move(lab, play):
    with lab.expect_violation("b-is-copied"):
        play({"inject": HOLD | {"move": 2}}, *copied("a"), *copied("b", within="1s"))


def test_the_test_runs_ahead_through_a_move(play):
    made = play({"inject": HOLD | {"move": 1, "throughMove": 2}}, *copied("a"), *copied("b"))
    assert made == ["a", "b", "a-copy", "b-copy"]


def test_a_move_that_is_never_made_is_inconclusive(lab, play):
    play({"inject": HOLD | {"move": 2}}, *copied("a"))
    with pytest.raises(Inconclusive, match="waits for move 2, and the test made 1"):
        lab._run.moves.conclude()
    lab._run.moves._before.clear()


def test_with_patience_a_wait_outlasts_a_fault(play):
    made = play({"patience": "1s"}, {"inject": HOLD | {"for": "2s"}}, *copied("a", within="100ms"))
    assert made == ["a", "a-copy"]


def test_patience_ends_once_all_is_at_rest(lab, play):
    with lab.expect_violation("c-is-copied"):
        play({"patience": "1s"}, *copied("c", within="100ms"))


def test_a_tally_counts_from_the_set_up_and_may_ask_for_a_least_number(lab, play):
    tallies = [{"tally": {"name": str(n), "resource": "configmaps", "maxCreated": 3, "minCreated": n}} for n in (2, 3)]
    with lab.expect_violation("3"):
        play(*copied("a"), *tallies)
