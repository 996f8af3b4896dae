"""What shows only after long time-outs. Only the soak names this file, so `make e2e` leaves it out."""

import itertools
import os
import time

import pytest
from objects import pod_spec

from unkind import faults
from unkind.model.units import seconds

READY = '.status.conditions[?(@.type=="Ready")].status'


def pod(name, **spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": pod_spec(**spec)}


def test_a_cluster_lives_long_while_pods_come_and_go(lab):
    kube = lab.cluster(nodes=2)
    kube.create(pod("resident"))
    kube.eventually("pod/resident", READY, equals="True", within="2m")
    kube.always("nodes-stay-ready", "nodes", READY, equals="True")
    kube.always("resident-stays-ready", "pod/resident", READY, equals="True")
    end = time.monotonic() + seconds(os.environ.get("LIFETIME") or "10m")
    for number in itertools.count():
        kube.create(pod(f"server-{number}"))
        kube.create(pod(f"task-{number}", command=["sleep", "1"], restartPolicy="Never"))
        kube.eventually(f"pod/server-{number}", READY, equals="True", within="1m")
        kube.eventually(f"pod/task-{number}", ".status.phase", equals="Succeeded", within="1m")
        kube.delete(f"pod/server-{number}")
        kube.delete(f"pod/task-{number}")
        if time.monotonic() > end:
            break
    kube.eventually("pod/resident", ".status.containerStatuses[0].restartCount", equals=0)


@pytest.mark.parametrize("cause", ["stall", "partition", "frozen-apiserver"])
def test_client_go_gives_up_a_dead_connection(lab, cause):
    """It pings after 30 s of silence, and waits 15 s for the answer."""
    kube = lab.cluster()
    watcher = lab.controller([kube.kubectl, "get", "configmaps", "--watch"], kube, on_exit="ignore")
    watcher.wait_for_request(verb="watch")
    target = kube.component("kube-apiserver") if cause == "frozen-apiserver" else watcher
    with target.inject({"stall": faults.stall(), "partition": faults.partition()}.get(cause, faults.freeze())):
        watcher.wait_for_exit(within="90s")
    assert "client connection lost" in watcher.log
