"""The dispatcher on real clusters, beyond its end-to-end scenario."""

from itertools import pairwise

import pytest
from test_dispatcher import PROGRESS, Fleet, manifest, quota, reason, secret, work_goes_on, workload

from unkind import ApiError, faults
from unkind_controllers.dispatcher.api import true_condition
from unkind_controllers.dispatcher.remotes import RECONNECT

FOR_EVER = ("sleep", "3600")


def poke(fleet, cluster):
    """Give the dispatcher every excuse to reconcile the cluster."""
    for round_ in range(5):
        for obj in (f"workercluster/{cluster}", f"secret/{cluster}"):
            fleet.manager.patch(obj, {"metadata": {"annotations": {"poke": str(round_)}}})


def test_a_short_timeout_and_more_threads_do_not_pass_for_the_fix(lab):
    with lab.expect_violation(PROGRESS):
        half_fix = ("--bug", "shared-lock", "--worker-timeout", "3", "--cluster-workers", "64")
        work_goes_on(lab, *half_fix, slow_worker=True)


def test_a_cluster_has_one_connect_at_a_time_and_is_active_only_with_both_watches(lab):
    fleet = Fleet(lab, a={})
    link = fleet.links["a"]
    for resource in ("workloads", "jobs"):
        with link.inject(faults.hold_request(verb="watch", resource=resource)) as held:
            fleet.register("a")
            held.wait()
            fleet.expect_state("a", "Connecting")
            poke(fleet, "a")
            fleet.manager.consistently("workercluster/a", reason("Active"), equals="Connecting", for_="500ms")
            assert held.fired == 1
        fleet.expect_state("a", "Connected")
        fleet.manager.delete("secret/a")
        fleet.expect_state("a", "BadKubeconfig")


def test_reconnects_back_off_whatever_events_arrive(lab):
    fleet = Fleet(lab, a={})
    with fleet.links["a"].inject(faults.fail_request(status=500, verb="list")) as failing:
        fleet.register("a")
        failing.wait()
        poke(fleet, "a")
        failing.wait(times=3)
        fleet.expect_state("a", "ClientConnectionFailed")
    assert fleet.expect_state("a", "Connected")["status"]["failedConnects"] == 0

    attempts = [request.time for request in fleet.links["a"].requests(verb="list", resource="workloads")]
    assert len(attempts) >= 4
    for failures, (earlier, later) in enumerate(pairwise(attempts), start=1):
        assert later - earlier >= RECONNECT.delay(failures)


def test_a_silent_worker_does_not_hold_up_dispatch_to_the_rest(lab):
    fleet = Fleet(lab, a={"cpu": 20}, b={"cpu": 20})
    fleet.join("a", "b")
    names = [f"work-{index}" for index in range(10)]
    with fleet.links["a"].inject(faults.stall()):
        fleet.manager.apply([workload(name, {"cpu": 1}, suspend=True) for name in names])
        fleet.workers["b"].eventually("jobs", count=len(names), within="10s")
        assert true_condition(fleet.manager.get("workercluster/a"), "Active")
    lab.settle(quiet="500ms")
    fleet.workers["a"].eventually("workloads", count=0, allow_empty=True)
    assert fleet.workers["a"].changes("jobs") == []


def test_a_lost_worker_keeps_its_work_for_the_grace_period_and_is_cleaned_on_return(lab):
    fleet = Fleet(lab, "--lost-grace", "2", a={"cpu": 2}, b={})
    a, b = fleet.workers.values()
    fleet.join("a", "b")
    fleet.manager.apply([workload(name, {"cpu": 1}, FOR_EVER) for name in ("moved", "orphan")])
    a.eventually("jobs", count=2, within="20s")
    b.eventually("workloads", count=0, allow_empty=True)

    with fleet.links["a"].inject(faults.stall(reconnect=True)) as cut:
        cut.wait()
        fleet.expect_state("a", "ClientConnectionFailed")
        fleet.manager.delete("workload/orphan")
        b.apply(quota(cpu=1))
        b.eventually("job/moved", exists=True)
        assert len(a.list("jobs")) == 2
    a.eventually("workloads", count=0, within="20s")
    a.eventually("jobs", count=0)

    lost = next(c for c in fleet.manager.changes("workerclusters") if "ConnectionFailed" in str(c.object))
    moved = next(c for c in fleet.manager.changes("workloads") if "WorkerLost" in str(c.object))
    assert moved.time - lost.time > 1


def test_quota_is_never_exceeded_and_every_outcome_is_copied_back(lab):
    fleet = Fleet(lab, a={"cpu": "1500m"})
    worker = fleet.workers["a"]
    worker.always(
        "within-quota",
        "workloads",
        lambda copies: (
            sum(bool(true_condition(c, "Admitted") and not true_condition(c, "Finished")) for c in copies) <= 1
        ),
    )
    fleet.join("a")
    outcomes = {
        "Succeeded": workload("good", {"cpu": 1}, ttlSecondsAfterFinished=0),
        "Failed": workload("bad", {"cpu": 1}, ("sh", "-c", "exit 2"), backoffLimit=0),
        "InvalidJob": workload("invalid", {"cpu": 1}, parallelism=-1),
    }
    with fleet.admission.inject(faults.delay_watch("300ms", resource="workloads")):
        fleet.manager.apply(list(outcomes.values()))
        for outcome, obj in outcomes.items():
            name = obj["metadata"]["name"]
            fleet.manager.eventually(f"workload/{name}", reason("Finished"), equals=outcome, within="20s")
    fleet.expect_ran_once("good", "a")
    assert worker.get("job/good")


def test_a_crash_after_choosing_a_worker_loses_nothing_and_repeats_nothing(lab):
    fleet = Fleet(lab, a={"cpu": 1}, b={"cpu": 1})
    fleet.join("a", "b")
    with fleet.dispatcher.inject(faults.crash_after(resource="workloads", subresource="status", times=1)) as crash:
        fleet.manager.apply(workload("work", {"cpu": 1}))
        crash.wait(within="20s")
    cluster = fleet.manager.get("workload/work")["status"]["clusterName"]
    fleet.expect_ran_once("work", cluster)
    assert len({change.uid for change in fleet.workers[cluster].changes("workloads")}) == 1


def test_only_what_was_made_for_a_vanished_workload_is_collected(lab):
    fleet = Fleet(lab, a={"cpu": 9})
    worker = fleet.workers["a"]
    worker.apply(workload("foreign", {"cpu": 1}))
    fleet.join("a")
    fleet.manager.apply([workload(name, {"cpu": 1}, FOR_EVER) for name in ("kept", "deleted", "replaced")])
    before = {job["metadata"]["name"]: job["metadata"]["uid"] for job in worker.eventually("jobs", count=3)}

    fleet.dispatcher.stop()
    fleet.manager.delete("workload/deleted")
    fleet.manager.delete("workload/replaced")
    fleet.manager.apply(workload("replaced", {"cpu": 1}))
    with fleet.dispatcher.inject(faults.delay_request("500ms", verb="list", resource="workloads")):
        fleet.dispatcher.start()
        fleet.manager.eventually("workload/replaced", reason("Finished"), equals="Succeeded", within="20s")

    worker.eventually("workloads", lambda ws: {w["metadata"]["name"] for w in ws} == {"foreign", "kept", "replaced"})
    worker.eventually("job/deleted", exists=False)
    assert worker.get("job/kept")["metadata"]["uid"] == before["kept"]
    assert worker.get("job/replaced")["metadata"]["uid"] != before["replaced"]


def test_bad_input_is_explained_and_can_be_corrected(lab):
    fleet = Fleet(lab, a={})
    fleet.manager.apply(secret("a", "clusters: []"), manifest("WorkerCluster", "a", secretName="a"))
    assert "not usable" in fleet.expect_state("a", "BadKubeconfig")["status"]["conditions"][0]["message"]
    fleet.join("a")

    for requests in ({"cpu": "lots"}, {"cpu": -1}):
        with pytest.raises(ApiError, match=r"spec\.requests\.cpu"):
            fleet.manager.apply(workload("work", requests))
    fleet.manager.apply(workload("work", {"cpu": 1}))
    with pytest.raises(ApiError, match="cannot change"):
        fleet.manager.patch("workload/work", {"spec": {"job": {"parallelism": 2}}})
