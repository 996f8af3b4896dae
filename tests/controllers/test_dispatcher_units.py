import base64
import subprocess
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from unkind_controllers.dispatcher.admission import admissible
from unkind_controllers.dispatcher.api import with_condition
from unkind_controllers.dispatcher.kubeconfigs import kubeconfig_in
from unkind_controllers.dispatcher.remotes import RECONNECT, Remote
from unkind_controllers.runtime.client import KubeconfigError, TransportError
from unkind_controllers.runtime.objects import Key

SECRET = Key("default", "worker")


def quota(**limits):
    return {"metadata": {"name": "default"}, "spec": {"limits": limits}}


def workload(age, requests, *conditions, quota="default"):
    metadata = {"name": f"aged-{age}", "creationTimestamp": f"{2000 - age}-01-01T00:00:00Z"}
    obj = {"metadata": metadata, "spec": {"quota": quota, "requests": requests}}
    for condition in conditions:
        obj = with_condition(obj, condition, True, "Test")
    return obj


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 20), st.lists(st.tuples(st.integers(1, 8), st.integers(0, 2)), max_size=8))
def test_admission_never_exceeds_the_quota_and_leaves_out_nothing_that_fits(limit, drawn):
    workloads = [
        workload(age, {"cpu": cpu}, *("Admitted", "Finished")[:stage]) for age, (cpu, stage) in enumerate(drawn)
    ]
    chosen = admissible(quota(cpu=f"{limit * 1000}m"), workloads)
    waiting = [obj for obj in workloads if "status" not in obj]
    running = sum(cpu for cpu, stage in drawn if stage == 1)
    free = limit - running - sum(obj["spec"]["requests"]["cpu"] for obj in chosen)

    assert all(obj in waiting for obj in chosen)
    assert free >= 0 or not chosen
    assert all(obj["spec"]["requests"]["cpu"] > free for obj in waiting if obj not in chosen)


def test_admission_takes_the_oldest_that_fits_its_own_quota():
    young, old = workload(1, {"memory": "1Gi"}), workload(2, {"memory": "1024Mi"})
    unlisted, foreign = workload(3, {"gpu": 1}), workload(4, {"memory": "1Gi"}, quota="other")
    assert admissible(quota(memory="1Gi"), [young, old, unlisted, foreign]) == [old]


def test_a_condition_keeps_its_time_until_its_status_changes():
    obj = {"status": {"conditions": [{"type": "Active", "status": "False", "lastTransitionTime": "then"}]}}
    times = [
        with_condition(obj, "Active", holds, "Test")["status"]["conditions"][0]["lastTransitionTime"]
        for holds in (False, True)
    ]
    assert times[0] == "then" != times[1]


def holding(content):
    return {"data": {"kubeconfig": base64.b64encode(content).decode()}}


@pytest.mark.parametrize(
    ("secret", "message"),
    [
        (None, "does not exist"),
        ({}, "lacks the key"),
        (holding(b"token: [hunter2"), "well-formed kubeconfig$"),
        (holding(b"users: [{user: {exec: {command: 'true'}}}]"), "uses 'exec'"),
        (holding(b"users: [{user: {tokenFile: token}}]"), "uses 'tokenFile'"),
        (holding(b"clusters: [{cluster: {certificate-authority: ca.crt}}]"), "uses 'certificate-authority'"),
    ],
)
def test_an_unfit_secret_is_refused_with_the_reason(secret, message):
    with pytest.raises(KubeconfigError, match=message):
        kubeconfig_in(secret, SECRET)


documents = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["users", "user", "clusters", "cluster"]), inner),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None)
@given(st.binary() | documents.map(lambda document: yaml.safe_dump(document).encode()))
def test_any_secret_is_either_returned_or_refused(content):
    try:
        assert kubeconfig_in(holding(content), SECRET) == content
    except KubeconfigError as error:
        assert str(SECRET) in str(error)


class Attempt:
    """Stands in for a Connection, so that back-off can be followed on a clock of our own."""

    def __init__(self, works):
        self.works = works
        self.error = None

    def open(self):
        if not self.works:
            raise TransportError("refused")

    def close(self):
        pass


@pytest.mark.parametrize("works", [False, True], ids=["refused", "dropped at once"])
def test_backoff_doubles_until_the_kubeconfig_changes(works):
    remote = Remote(clock=lambda: 0)
    remote.refresh(b"old")
    waits = []
    for _ in range(9):
        remote.connect(attempt := Attempt(works))
        attempt.error = TransportError("cut")
        remote.refresh(b"old")
        assert str(remote.error) == ("cut" if works else "refused")
        waits.append(remote.backoff_left())
    assert waits == [0.25, 0.5, 1, 2, 4, 8, 16, 30, 30]
    remote.refresh(b"new")
    assert remote.backoff_left() == 0


def test_a_connection_that_lasted_resets_the_backoff_and_its_loss_starts_the_grace_period():
    now = 0
    remote = Remote(clock=lambda: now)
    remote.connect(Attempt(works=False))
    remote.connect(lasting := Attempt(works=True))
    now = 100
    assert remote.lost_for() == 0
    lasting.error = TransportError("cut")
    remote.refresh(None)
    now = 107
    remote.connect(Attempt(works=False))
    assert (remote.backoff_left(), remote.lost_for()) == (RECONNECT.first, 7)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--cluster-workers=1", "at least 2"),
        ("--worker-timeout=nan", "out of range"),
        ("--origin=a,b", "lower-case letters"),
        ("--bug=typo", "shared-lock"),
    ],
)
def test_a_bad_option_is_a_usage_error(option, message):
    command = [sys.executable, "-m", "unkind_controllers.dispatcher", option]
    result = subprocess.run(command, capture_output=True, text=True, env={}, timeout=30)
    assert result.returncode == 2
    assert message in result.stderr.splitlines()[-1]
