"""tally and idle, on histories made by hand."""

import pytest
from judging import change, history_of, recording

from unkind import UsageError
from unkind.checks.limits import Tally
from unkind.checks.replay import Query

JOBS = Query.of("c", "jobs", None, None)
HISTORY = history_of(recording("jobs"))


def listed(name, revision):
    return change("jobs", "ADDED", name, listed=True, metadata={"name": name, "resourceVersion": str(revision)})


def test_tally_counts_each_action_against_its_own_limit():
    actions = ("ADDED", "MODIFIED", "DELETED", "ADDED")
    changes = [listed("old", 0), *(change("jobs", action, "a") for action in actions)]
    assert Tally(JOBS, 2, 1).excess(changes) == Tally(JOBS, 2, 1).doubt(HISTORY, changes) == ""
    assert Tally(JOBS, 1, None).excess(changes) == "ADDED ['a', 'a'], of at most 1"
    assert Tally(JOBS, None, 0).excess(changes) == "DELETED ['a'], of at most 0"


def test_tally_doubts_what_it_did_not_see():
    assert "saw no object" in Tally(JOBS, 1, None).doubt(HISTORY, [])
    assert Tally(JOBS, 0, None).doubt(HISTORY, []) == ""
    assert "cannot tell" in Tally(JOBS, 0, None).doubt(HISTORY, [listed("new", 7)])
    assert Tally(JOBS, 1, None).doubt(HISTORY, [listed("new", 7)]) == ""


@pytest.mark.parametrize("limits", [(None, None), (-1, None), (1, True), ("1", 0)])
def test_tally_needs_a_whole_limit(limits):
    with pytest.raises(UsageError, match="max_"):
        Tally(JOBS, *limits)
