"""A cluster that outlives every time-out of its nodes. Only the soak names this file, so `make e2e` leaves it out."""

import itertools
import os
import time

from objects import pod_spec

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
