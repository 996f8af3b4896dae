"""The checkers, on good and bad histories."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from judging import change, check, history_of, recording, verdict

from unkind import UsageError
from unkind.checks.audit import doubts
from unkind.model.history import History
from unkind.system.journal import Journal, read_history

toggles = st.lists(st.sampled_from("abcd"), max_size=20)


def toggled(names):
    """Each name is created if it is absent, and deleted if not. Yields the change and the count after it."""
    alive = set()
    for revision, name in enumerate(names, 1):
        alive ^= {name}
        yield change("pods", "ADDED" if name in alive else "DELETED", name, revision), len(alive)


@given(toggles, st.integers(1, 3), st.integers(0, 20))
def test_always_finds_the_first_offending_change_however_it_is_fed(names, most, batch):
    history = history_of(recording("pods"))
    judge, first = check(history, "always", "pods", count={"max": most}), None
    for index, (event, count) in enumerate(toggled(names)):
        history.add(event)
        first = first or (event.seq if count > most else None)
        if index == batch:
            judge.advance()
    judge.advance()
    assert judge.conclude().change == first
    assert judge.conclude().verdict == ("fail" if first else "pass" if names else "inconclusive")


@given(toggles, st.integers(1, 4), st.data())
def test_eventually_holds_if_any_state_from_its_start_does(names, wanted, data):
    steps = list(toggled(names))
    start = data.draw(st.integers(0, len(steps)))
    history = history_of(recording("pods"), *(event for event, _ in steps))
    counts = [0, *(count for _, count in steps)][start:]
    assert verdict(history, "eventually", "pods", count=wanted, start=start + 1) == (
        "pass" if wanted in counts else "fail"
    )


@given(st.permutations(["pods"] * 4 + ["nodes"] * 4), st.integers(0, 8))
def test_check_across_resources_follows_revisions_not_arrival(arrival, drained_after):
    pending = {
        "nodes": [change("nodes", "ADDED", str(n), 2 * n + 1) for n in range(4)],
        "pods": [change("pods", "ADDED", str(n), 2 * n + 2) for n in range(4)],
    }
    history = history_of(recording("pods"), recording("nodes"))
    judge = check(history, "always", ["pods", "nodes"], lambda pods, nodes: 0 <= len(nodes) - len(pods) <= 1)
    for index, resource in enumerate(arrival):
        if index == drained_after:
            judge.advance(horizon=min(event.revision for rest in pending.values() for event in rest) - 1)
        history.add(pending[resource].pop(0))
    judge.advance()
    assert judge.conclude().verdict == "pass"


def test_half_a_relist_is_not_a_state_and_a_gap_is_a_doubt():
    relist = [change("pods", "ADDED", "b", listed=True), change("pods", "DELETED", "a", listed=True)]
    history = history_of(recording("pods"), change("pods", "ADDED", "a"), *relist, recording("pods", gap="compacted"))
    assert verdict(history, "always", "pods", count={"max": 1}) == "pass"
    assert "has a gap" in doubts(history)[0]


def asserts(pod):
    assert pod["n"] == 1


def falls_through(pod):
    if pod["n"] == 2:
        return True
    return None


@pytest.mark.parametrize(
    ("mode", "what", "test", "expected", "result"),
    [
        ("always", "pod/a", asserts, {}, "inconclusive"),
        ("always", "pods/a", asserts, {}, "pass"),
        ("always", "pods/a", falls_through, {}, "fail"),
        ("always", "pods/a", lambda pod: pod.get("ready"), {}, "fail"),
        ("always", "pods/a", lambda pod: pod["ready"], {}, "inconclusive"),
        ("eventually", "pods/a", lambda pod: pod["ready"], {}, "fail"),
        ("eventually", "pods/a", ".n", {"equals": "1"}, "pass"),
        ("eventually", "pods/a", ".n", {"equals": True}, "fail"),
        ("eventually", "pods/a", ".up", {"equals": True}, "pass"),
        ("eventually", "pods/typo", None, {"exists": False}, "inconclusive"),
        ("consistently", "pods/b", None, {"exists": False}, "pass"),
        ("consistently", "pods/b", ".n", {"equals": 1}, "fail"),
        ("always", "pods", None, {"selector": "name=typo", "count": {"max": 1}}, "inconclusive"),
        ("always", "pods", None, {"selector": "name=typo", "count": {"max": 1}, "allow_empty": True}, "pass"),
    ],
)
def test_conditions(mode, what, test, expected, result):
    history = history_of(recording("pods"), change("pods", "ADDED", "a", n=1, up="True"))
    assert verdict(history, mode, what, test, start=2, **expected) == result


@pytest.mark.parametrize("expected", [{"equals": 1}, {"count": {"min": 2, "max": 1}}, {"count": -1}, {"equal": 1}])
def test_meaningless_check_is_refused(expected):
    with pytest.raises(UsageError):
        check(History(), "always", "pods", **expected)


@given(toggles, st.integers(0, 300))
def test_saved_history_opens_as_far_as_it_is_whole(tmp_path_factory, names, lost):
    path = tmp_path_factory.getbasetemp() / "history.jsonl"
    journal = Journal(path, {})
    for event, _ in toggled(names):
        journal.add(event, event.object)
    journal.close()
    written = [(event, event.object) for event in journal.history.events]
    header, newline, rest = path.read_bytes().partition(b"\n")
    kept = rest[: max(0, len(rest) - lost)]
    path.write_bytes(header + newline + kept)
    read = [(event, event.object) for event in read_history(path).events]
    assert read == written[: len(read)]
    assert len(read) >= kept.count(b"\n")
