"""kubectl's streams through a controller's kubeconfig. This needs an engine: see `make test-kind`."""

import contextlib
import os
import re
import subprocess

import urllib3
from objects import pod_spec
from support import PATIENCE

from unkind.tools import catalog

SERVER = """mkdir /www; echo served >/www/index.html; httpd -p 8080 -h /www; echo first
until [ -e /go ]; do sleep 0.1; done; echo second; exec sleep 3600"""
LARGE = bytes(range(256)) * 8192


class Kubectl:
    def __init__(self, kube, controller, websockets=True):
        self._command = [catalog.locate("kubectl", kube.version), f"--kubeconfig={controller.kubeconfig}"]
        switches = ("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", "KUBECTL_PORT_FORWARD_WEBSOCKETS")
        self._env = os.environ | dict.fromkeys(switches, str(websockets).lower())

    def run(self, *args, stdin=b""):
        command = [*self._command, *args]
        return subprocess.run(command, env=self._env, input=stdin, capture_output=True, timeout=PATIENCE)

    @contextlib.contextmanager
    def output_of(self, *args):
        command = ["timeout", str(PATIENCE), *self._command, *args]
        with subprocess.Popen(command, env=self._env, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process.stdout
            finally:
                process.terminate()


def test_logs_exec_and_port_forward(lab):
    kube = lab.cluster(real_kubelet=True)
    spec = pod_spec(["sh", "-c", SERVER])
    spec["containers"][0]["readinessProbe"] = {"tcpSocket": {"port": 8080}, "periodSeconds": 1}
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec})
    kube.eventually("pod/web", '.status.conditions[?(@.type=="Ready")].status', equals="True", within="60s")
    operator = lab.controller(["true"], kube, name="operator", start=False)

    kubectl = Kubectl(kube, operator)
    with kubectl.output_of("logs", "-f", "web") as log:
        assert log.readline() == "first\n"
        assert kubectl.run("exec", "web", "--", "touch", "/go").returncode == 0
        assert log.readline() == "second\n"
    assert kubectl.run("logs", "web").stdout == b"first\nsecond\n"

    for websockets in (True, False):
        kubectl = Kubectl(kube, operator, websockets)
        done = kubectl.run("exec", "-i", "web", "--", "sh", "-c", "cat; echo oops >&2; exit 7", stdin=LARGE)
        assert (done.returncode, done.stderr.splitlines()[0]) == (7, b"oops")
        assert done.stdout == LARGE

        with kubectl.output_of("port-forward", "--address=127.0.0.1", "web", ":8080") as output:
            address = re.search(r"127\.0\.0\.1:\d+", output.readline())[0]
            assert urllib3.request("GET", f"http://{address}/", timeout=PATIENCE, retries=False).data == b"served\n"

    # A WebSocket that failed would show here, as a second request by SPDY.
    assert [request.status for request in operator.requests(subresource="exec")] == [101] * 3
    assert [request.status for request in operator.requests(subresource="portforward")] == [101] * 2

    kube.apply(*pod_reader("reader"))
    reader = lab.controller(["true"], kube, name="reader", service_account="reader", on_exit="ignore")
    for websockets in (True, False):
        refused = Kubectl(kube, reader, websockets).run("exec", "web", "--", "true")
        assert refused.returncode == 1
        assert b'cannot create resource "pods/exec"' in refused.stderr


def pod_reader(name):
    metadata, rbac = {"name": name, "namespace": "default"}, "rbac.authorization.k8s.io"
    yield {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    yield {"apiVersion": f"{rbac}/v1", "kind": "Role", "metadata": metadata, "rules": rules}
    yield {
        "apiVersion": f"{rbac}/v1",
        "kind": "RoleBinding",
        "metadata": metadata,
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", **metadata}],
    }
