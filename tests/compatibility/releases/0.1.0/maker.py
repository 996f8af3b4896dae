"""Makes one ConfigMap, or two if the answer is lost: a bug that is quick to find."""

import contextlib
import signal

from kubernetes import client, config

config.load_kube_config()
made = None
while not made:
    with contextlib.suppress(Exception):
        body = {"metadata": {"generateName": "made-", "labels": {"app": "made"}}, "data": {"colour": "red"}}
        made = client.CoreV1Api().create_namespaced_config_map("default", body)
signal.pause()
