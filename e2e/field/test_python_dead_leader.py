"""kubernetes-client/python #2075: a leader whose work has crashed goes on renewing its lock."""

from functools import partial

import pytest
from releases import OPERATORS, python_with

from unkind import faults

dead_leader = partial(pytest.mark.bug, "python-dead-leader", trigger="answer the leader's work with one 500")
BUGGY, FIXED = "36.0.3", "37.0.0"


def crash_the_leaders_work(lab, release):
    kube = lab.cluster()
    command = [python_with(f"kubernetes=={release}"), OPERATORS / "candidate.py"]
    leader, standby = (lab.controller([*command, name], kube, name=name, start=False) for name in ("leader", "standby"))
    refusal = leader.inject(faults.fail_request(500, verb="create", name="work", times=1))
    leader.start()
    refusal.wait()
    standby.start()
    standby.wait_for_request(verb="get", name="lock")
    return kube, leader


def standby_takes_over(kube):
    kube.eventually("configmap/work", ".data.by", equals="standby", within="9s", name="standby-takes-over")


@dead_leader(role="buggy", release=BUGGY)
def test_a_dead_leader_keeps_the_lock(lab):
    kube, leader = crash_the_leaders_work(lab, BUGGY)
    with lab.expect_violation("standby-takes-over"):
        standby_takes_over(kube)
    leader.wait_for_request(verb="update", name="lock", nth=len(leader.requests(verb="update")) + 1)


@dead_leader(role="fixed", release=FIXED)
def test_a_dead_leader_lets_the_lock_run_out(lab):
    kube, _ = crash_the_leaders_work(lab, FIXED)
    standby_takes_over(kube)
