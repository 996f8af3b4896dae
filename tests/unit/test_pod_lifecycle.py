"""A simulated pod's life, on a clock that the test sets."""

import math
import random

import pytest

from unkind import UsageError
from unkind.clusters.simulated.drift import Drift
from unkind.clusters.simulated.lifecycle import TERMINAL, Lifecycle
from unkind.clusters.simulated.script import behaviour, pre_stop_seconds

DELETED_AT = 1000


def container(name="main", script=None, sleep=None, **fields):
    command = {"command": ["sh", "-c", script]} if script else {}
    hook = {"lifecycle": {"preStop": {"sleep": {"seconds": sleep}}}} if sleep else {}
    return {"name": name, "image": "none", **command, **hook, **fields}


def begin(*containers, annotations=None, **spec):
    metadata = {"name": "p", "namespace": "default", "uid": "1", "annotations": annotations or {}}
    spec = {"containers": list(containers), "terminationGracePeriodSeconds": 30, **spec}
    life = Lifecycle({"metadata": metadata, "spec": spec, "status": {}}, 1, "198.18.0.1", "10.244.1.1")
    live(life, 1, 1)
    return life


def live(life, now, until=math.inf, found=None):
    """Returns the moment at which the last thing happened."""
    while True:
        due = life.advance(now, found or {})
        life.status(now)
        if due == math.inf or due > until:
            return now
        now = due


def delete(life, grace):
    """Returns how long it then takes."""
    life.pod["metadata"] |= {"deletionTimestamp": "", "deletionGracePeriodSeconds": grace}
    return live(life, DELETED_AT) - DELETED_AT


def first(life):
    return life.status(0)["containerStatuses"][0]


@pytest.mark.parametrize(
    ("main", "stop_for", "grace", "length", "code"),
    [
        (container(), None, 30, 0.5, 0),
        (container(script="sleep 9999"), None, 30, 0.5, 137),
        (container(script="sleep 9999"), "3s", 30, 3, 0),
        (container(sleep=5), None, 30, 5, 0),
        (container(sleep=5), "3s", 30, 8, 0),
        (container(sleep=5), "forever", 30, 30, 137),
        (container(sleep=50), "forever", 30, 32, 137),
        (container(), "forever", 0, 2, 137),
        (container(script='trap "sleep 4; exit 2" INT SIGTERM; while true; do sleep 1; done'), None, 30, 4, 2),
        (container(script="sleep 1005; exit 6", sleep=20), None, 30, 6, 6),
    ],
)
def test_stopping(main, stop_for, grace, length, code):
    life = begin(main, annotations=stop_for and {"unkind/stop-for": stop_for})
    assert (delete(life, grace), first(life)["state"]["terminated"]["exitCode"]) == (length, code)


def test_sidecars_stop_last_and_one_by_one():
    slow = "trap 'sleep 2; exit' TERM; sleep inf & wait"
    sidecars = [container(name, slow, restartPolicy="Always") for name in "ab"]
    assert delete(begin(container(sleep=3), initContainers=sidecars), 30) == 7


def test_the_back_off_doubles_and_a_long_run_ends_it():
    life, now, pauses = begin(container()), 1, []
    for ran in [1] * 8 + [601, 1]:
        life.crash(life.running("main"), 1, now := now + ran)
        pauses.append((restarted := live(life, now)) - now)
        now = restarted
    assert pauses == [0.5, 10, 20, 40, 80, 160, 300, 300, 0.5, 10]


def test_a_restart_needs_its_variables_again():
    life, found = begin(container(envFrom=[{"secretRef": {"name": "s"}}])), {("Secret", "s"): {}}
    live(life, 2, found=found)
    life.crash(life.running("main"), 1, 3)
    live(life, 3)
    assert (life.phase, first(life)["state"]["waiting"]["reason"]) == ("Running", "CreateContainerConfigError")
    live(life, 4, found=found)
    assert (first(life)["ready"], first(life)["restartCount"]) == (True, 1)


def test_a_terminal_phase_that_another_has_written_stays():
    life = begin(container())
    life.pod["status"]["phase"] = "Failed"
    live(life, 2)
    assert (life.phase, life.is_over) == ("Failed", True)


@pytest.mark.parametrize("seed", range(5))
def test_any_deleted_pod_ends_in_time_with_nothing_running(seed):
    pick = random.Random(seed).choice
    scripts = [None, "true", "false", "sleep inf", "sleep 1003", "trap 'sleep 7; exit 1' TERM; sleep inf & wait"]

    def some(name, **fields):
        missing = pick([[], [], [{"configMapRef": {"name": "missing"}}]])
        return container(name, pick(scripts), pick([None, 1, 60]), envFrom=missing, **fields)

    for _ in range(40):
        inits = [some(name, **pick([{}, {"restartPolicy": "Always"}])) for name in pick(["", "i", "ij"])]
        policy, grace = pick(["Always", "OnFailure", "Never"]), pick([0, 1, 30])
        life = begin(*map(some, pick(["a", "ab"])), initContainers=inits, restartPolicy=policy)
        live(life, 1, DELETED_AT)
        assert delete(life, grace) <= max(grace, 1) + 2
        assert life.phase in TERMINAL
        assert not any(map(life.running, "abij"))


def test_a_repair_waits_and_is_made_once_for_each_version():
    drift, reported = Drift(), {"conditions": [{"type": "Ready", "status": "True", "reason": None}]}

    def stored(version, state):
        conditions = [{"type": "theirs", "status": "True"}, {"type": "Ready", "status": state}]
        return {"metadata": {"resourceVersion": version}, "status": {"conditions": conditions}}

    assert not any(drift.needs_repair(stored("1", "True"), reported, now) for now in range(3))
    repairs = [drift.needs_repair(stored("2", "False"), reported, now) for now in range(3, 7)]
    assert repairs == [False, True, False, False]


@pytest.mark.parametrize(
    ("command", "length"), [(["/bin/sleep", "5"], 5), (["bash", "-c", "/bin/sleep 2 && sleep 1"], 3), (["drain"], 0)]
)
def test_pre_stop_command(command, length):
    assert pre_stop_seconds({"lifecycle": {"preStop": {"exec": {"command": command}}}}) == length


def test_a_bad_annotation_is_named():
    with pytest.raises(UsageError, match="unkind/stop-for is a duration such as '5s', or 'forever', not '5'"):
        behaviour({}, is_task=False, annotations={"unkind/stop-for": "5"})
