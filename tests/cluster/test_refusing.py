"""A port that nothing listens on: the fault, and a dead apiserver."""

import sys

import pytest
from support import CONFIGMAPS, HandClient

from unkind import faults

KNOCK = """
import os, socket, time
last = None
while True:
    with socket.socket() as probe:
        address = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
        now = os.strerror(probe.connect_ex(address))
    if now != last:
        print(last := now, flush=True)
    time.sleep(0.05)
"""


def test_refuse_cuts_and_refuses_until_the_last_reason_has_gone(operator, api):
    watch = api.watch()
    with operator.inject(faults.refuse()) as refusing:
        assert refusing.fired == 1
        watch._thread.join()
        with operator.inject(faults.refuse()) as second:
            with pytest.raises(ConnectionRefusedError):
                api.request("GET", CONFIGMAPS)
            second.wait()
        with pytest.raises(ConnectionRefusedError):
            api.request("GET", CONFIGMAPS)
    assert api.request("GET", CONFIGMAPS).status == 200


def test_a_pod_is_refused_too(lab, kube):
    pod = lab.controller([sys.executable, "-c", KNOCK], kube, in_cluster=True, allow_idle=True)

    def says(*lines):
        assert lab._run.judge.wait(lambda: pod.log.endswith("".join(f"{line}\n" for line in lines)), 20), pod.log

    says("Success")
    with pod.inject(faults.refuse()) as refusing:
        refusing.wait()
        says("Connection refused")
    says("Connection refused", "Success")


def test_a_dead_apiserver_refuses_on_old_and_new_links(lab, kube, api):
    api.request("GET", CONFIGMAPS)
    with kube.component("kube-apiserver").inject(faults.kill()):
        later = HandClient(lab.controller(["true"], kube, start=False, allow_idle=True).kubeconfig)
        for client in (api, later):
            client.close()
            with pytest.raises(ConnectionRefusedError):
                client.request("GET", CONFIGMAPS)
    assert [client.request("GET", CONFIGMAPS).status for client in (api, later)] == [200, 200]
