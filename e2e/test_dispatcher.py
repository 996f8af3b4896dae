"""One slow worker cluster must not stall the others (kubernetes-sigs/kueue #11297)."""

from contextlib import contextmanager, nullcontext

import pytest
from objects import pod_spec, reference

from unkind import faults
from unkind_controllers.dispatcher import CRDS

BUG = "dispatcher/shared-lock"
TRIGGER = "a worker's reconnect hangs"
PROGRESS = "healthy-workers-progress"


def manifest(kind, name, **spec):
    return {
        "apiVersion": "dispatcher.unkind.example/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    }


def workload(name, requests, command=("true",), **job):
    template = {"spec": pod_spec(command=command, restartPolicy="Never")}
    return manifest("Workload", name, requests=requests, job={"template": template, **job})


def quota(**limits):
    return manifest("WorkloadQuota", "default", limits=limits)


def secret(name, kubeconfig):
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name},
        "stringData": {"kubeconfig": kubeconfig},
    }


def reason(type_):
    return f'.status.conditions[?(@.type=="{type_}")].reason'


class Fleet:
    """A manager that runs the dispatcher, and workers with the given quotas that have not joined yet."""

    def __init__(self, lab, *arguments, **quotas):
        self.manager = lab.cluster("manager")
        self.workers = {name: lab.cluster(name) for name in quotas}
        for kube in (self.manager, *self.workers.values()):
            kube.apply(CRDS)
        self.dispatcher = lab.controller(reference("dispatcher", *arguments), self.manager, name="dispatcher")
        self.links = {name: self.dispatcher.link(kube) for name, kube in self.workers.items()}
        first, *others = self.workers.values()
        admit = reference("dispatcher", "--admit", *(str(kube.kubeconfig) for kube in others))
        self.admission = lab.controller(admit, first, name="admission")
        for name, limits in quotas.items():
            self.workers[name].apply(quota(**limits))
        self.admission.wait_for_request(verb="watch", resource="workloads", within="30s")

    def register(self, name):
        kubeconfig = self.links[name].kubeconfig.read_text()
        self.manager.apply(secret(name, kubeconfig), manifest("WorkerCluster", name, secretName=name))

    def join(self, *names):
        for name in names:
            self.register(name)
        for name in names:
            self.expect_state(name, "Connected")

    def expect_state(self, cluster, state, within="20s", **check):
        return self.manager.eventually(
            f"workercluster/{cluster}", reason("Active"), equals=state, within=within, **check
        )

    def expect_ran_once(self, name, cluster):
        """It succeeded on that cluster, which has the only copy left and the only Job there ever was."""
        self.manager.eventually(f"workload/{name}", reason("Finished"), equals="Succeeded", within="40s")
        for worker, kube in self.workers.items():
            kube.eventually(f"workload/{name}", exists=worker == cluster, name="one-copy", allow_empty=True)
            jobs = {change.uid for change in kube.changes("jobs") if change.name == name}
            assert len(jobs) == (worker == cluster), f"{len(jobs)} Jobs for {name} on {worker}"

    @contextmanager
    def stuck_reconnecting(self, cluster):
        with self.links[cluster].inject(faults.latency("60s", reconnect=True)) as slowness:
            slowness.wait(within="10s")
            self.expect_state(cluster, "ClientConnectionFailed")
            yield
            # Progress that had to wait for the attempt to time out does not count.
            self.manager.consistently(
                f"workercluster/{cluster}", ".status.failedConnects", equals=0, for_="300ms", name=PROGRESS
            )


def work_goes_on(lab, *arguments, slow_worker):
    fleet = Fleet(lab, *arguments, slow={"cpu": 1}, steady={"cpu": 1}, new={"gpu": 1})
    fleet.join("slow", "steady")
    # Only the new cluster will have room for this, so the slow one is left with a copy to get rid of.
    fleet.manager.apply(workload("waiting", {"gpu": 1}))
    for name in ("slow", "steady"):
        fleet.workers[name].eventually("workload/waiting", exists=True, within="20s")

    with fleet.stuck_reconnecting("slow") if slow_worker else nullcontext():
        fleet.manager.apply(workload("submitted", {"cpu": 1}))
        placed = fleet.manager.eventually(
            "workload/submitted", reason("Admitted"), equals="Dispatched", within="5s", name=PROGRESS
        )
        fleet.register("new")
        fleet.expect_state("new", "Connected", within="5s", name=PROGRESS)
        fleet.manager.eventually("workload/waiting", ".status.clusterName", equals="new", within="10s", name=PROGRESS)

    fleet.expect_state("slow", "Connected")
    fleet.expect_ran_once("submitted", "steady" if slow_worker else placed["status"]["clusterName"])
    fleet.expect_ran_once("waiting", "new")


@pytest.mark.bug(BUG, trigger=TRIGGER, role="control")
def test_dispatcher_with_a_shared_lock_works_while_all_workers_are_quick(lab):
    work_goes_on(lab, "--bug", "shared-lock", slow_worker=False)


@pytest.mark.bug(BUG, trigger=TRIGGER, role="buggy")
def test_dispatcher_with_a_shared_lock_stalls_behind_a_slow_worker(lab):
    with lab.expect_violation(PROGRESS):
        work_goes_on(lab, "--bug", "shared-lock", slow_worker=True)


@pytest.mark.bug(BUG, trigger=TRIGGER, role="fixed")
def test_dispatcher_keeps_admitting_work_despite_a_slow_worker(lab):
    work_goes_on(lab, slow_worker=True)
