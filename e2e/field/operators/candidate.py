"""Stands for election with the official Python client. The leader's work is to make one ConfigMap."""

import sys

from kubernetes import client, config
from kubernetes.leaderelection import electionconfig, leaderelection
from kubernetes.leaderelection.resourcelock.configmaplock import ConfigMapLock

identity = sys.argv[1]


def work():
    client.CoreV1Api().create_namespaced_config_map("default", {"metadata": {"name": "work"}, "data": {"by": identity}})


config.load_kube_config()
timing = {"lease_duration": 4, "renew_deadline": 3, "retry_period": 1}
lock = ConfigMapLock("lock", "default", identity)
leaderelection.LeaderElection(
    electionconfig.Config(lock, **timing, onstarted_leading=work, onstopped_leading=None)
).run()
