"""dagster-io/dagster #14389: a launch fails although its Job exists, because the retry of the create gets 409."""

import json
from functools import partial

import pytest
from objects import pod_spec
from releases import OPERATORS, python_with

from unkind import faults

lost_create = partial(
    pytest.mark.bug, "dagster-lost-create", trigger="answer the Job's create with 500 after it commits"
)
BUGGY, FIXED = "0.19.5", "0.19.6"
# Dagster sets these no upper bound, so they are held at releases that it works with.
PINS = ["kubernetes==26.1.0", "pendulum==2.1.2", "pydantic==1.10.13", "sqlalchemy==1.4.54", "setuptools==75.8.0"]
PINS += ["protobuf==4.25.8", "grpcio-health-checking==1.62.3"]
SPEC = {"suspend": True, "template": {"spec": pod_spec(restartPolicy="Never")}}


def lose_the_reply(lab, release):
    kube = lab.cluster()
    job = json.dumps({"metadata": {"name": "run"}, "spec": SPEC})
    command = [python_with(f"dagster-k8s=={release}", *PINS), OPERATORS / "launch_job.py", job]
    launcher = lab.controller(command, kube, name="dagster", on_exit="ignore", start=False)
    launcher.inject(faults.lose_response(status=500, verb="create", resource="jobs", times=1))
    launcher.start()
    code = launcher.wait_for_exit(within="60s")
    kube.eventually("job/run")
    assert [create.status for create in launcher.requests(verb="create")] == [500, 409]
    return launcher, code


@lost_create(role="buggy", release=BUGGY)
def test_dagster_fails_a_launch_that_worked(lab):
    launcher, code = lose_the_reply(lab, BUGGY)
    with lab.expect_violation("launch-succeeds"):
        lab.check("launch-succeeds", code == 0, launcher.log)
    assert "DagsterK8sUnrecoverableAPIError" in launcher.log


@lost_create(role="fixed", release=FIXED)
def test_dagster_takes_the_conflict_for_success(lab):
    launcher, code = lose_the_reply(lab, FIXED)
    lab.check("launch-succeeds", code == 0, launcher.log)
