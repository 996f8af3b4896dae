"""Services that lead the apiserver to a program, and what it is told where none does."""

import base64
import copy
import json
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import configmap, crd
from webhooks import CONFIGURATION, GADGETS, gadget

from unkind import ApiError, faults
from unkind.faults.target import Sort, Target
from unkind.lab.injection import Injection
from unkind.run.callouts import await_use
from unkind.run.services import Endpoint, ServiceLinks
from unkind.system.background import poll
from unkind.system.certificates import Authority
from unkind.system.ports import Port, connect

NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "system"}}
SERVICE = {
    "apiVersion": "v1",
    "kind": "Service",
    "metadata": {"name": "webhook", "namespace": "system"},
    "spec": {"selector": {"app": "op"}, "ports": [{"port": 443, "targetPort": "https"}]},
}
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "op", "namespace": "system", "labels": {"app": "op"}},
    "spec": {"containers": [{"name": "op", "image": "pause", "ports": [{"name": "https", "containerPort": 9443}]}]},
}
API = {
    "apiVersion": "apiregistration.k8s.io/v1",
    "kind": "APIService",
    "metadata": {"name": "v1.extra.unkind.test"},
    "spec": {
        "group": "extra.unkind.test",
        "version": "v1",
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
        "service": {"namespace": "system", "name": "webhook"},
        "insecureSkipTLSVerify": True,
    },
}


class Operator(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # so that the apiserver keeps its connection

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        if review["kind"] == "ConversionReview":
            objects = [{**obj, "apiVersion": request["desiredAPIVersion"]} for obj in request["objects"]]
            response = {"result": {"status": "Success"}, "convertedObjects": objects}
        else:
            response = {"allowed": request["name"] != "bad"}
        self.answer(200, {**review, "response": {"uid": request["uid"], **response}})

    def do_GET(self):
        certified = self.connection.getpeercert()["subject"][0][0][1]
        listing = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "extra.unkind.test/v1"}
        status = 200 if self.path.startswith("/apis/extra") else 404
        self.answer(status, {**listing, "resources": [], "asker": [certified, self.headers["X-Remote-User"]]})

    def answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def kube(kube):
    if kube.backend != "local":
        pytest.skip("it is about the local apiserver and simulated pods")
    return kube


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Operator) as server:
        server.is_up, server.block_on_close, server.handle_error = False, False, lambda *_: None
        yield server
        if server.is_up:
            server.shutdown()


def with_client_config(**config):
    changed = copy.deepcopy(CONFIGURATION)
    changed["webhooks"][0]["clientConfig"] = config
    return changed


def test_services_lead_to_their_pod_until_the_run_ends(lab, kube, server, tmp_path):
    run, cluster, authority = lab._run, lab._run.clusters[kube.name], Authority()

    async def dial(port):
        if not (server.is_up and port == 9443):
            raise ConnectionRefusedError
        return await connect(socket.socket(), *server.server_address)

    def trust(obj, config, certificate):
        config["caBundle"] = base64.b64encode(certificate).decode()
        kube.apply(obj)

    hooks, gadgets, endpoints = copy.deepcopy(CONFIGURATION), copy.deepcopy(GADGETS), []
    hooks["webhooks"][0]["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": "default"}}
    objects = [hooks, gadgets, API]
    _, service, pod, *_ = kube.apply(NAMESPACE, SERVICE, POD)
    kube.apply(*objects)
    links = ServiceLinks(run, cluster, "op", Target("op", Sort.CONTROLLER, cluster), lambda: endpoints)
    links.lead([service])
    run.expected_to_work["op"] = ["op"]
    assert "deny.unkind.test of deny has no ready pod" in links.obstacle(objects)
    endpoints.append(Endpoint(pod, True, dial))
    assert "no certificate in its caBundle" in links.obstacle(objects)
    trust(hooks, hooks["webhooks"][0]["clientConfig"], Authority().certificate)
    cluster.drain()
    assert "nothing listens on port 9443 of op" in links.obstacle(objects)

    published = kube.get("configmap/extension-apiserver-authentication", namespace="kube-system")["data"]
    tls = authority.server("webhook.system.svc").server_context(tmp_path)
    tls.verify_mode = ssl.CERT_OPTIONAL
    tls.load_verify_locations(cadata=published["requestheader-client-ca-file"])
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    server.is_up = True
    assert "does not verify port 9443 of op as webhook.system.svc" in links.obstacle(objects)
    trust(hooks, hooks["webhooks"][0]["clientConfig"], authority.certificate)
    poll(lambda: not links.obstacle([hooks, API]), 30, lambda: links.obstacle([hooks, API]))
    assert cluster.client.find("/apis/extra.unkind.test/v1")["asker"] == ["front-proxy-client", "unkind"]
    links.await_use([hooks])
    assert "op" in run.expected_to_work  # nobody has called a webhook
    assert f"conversion webhook of {gadgets['metadata']['name']} has no certificate" in links.obstacle(objects)
    single = crd("Single")  # as JobSet ships its CRD: with one version, and a conversion that never gets a caBundle
    single["spec"]["conversion"] = GADGETS["spec"]["conversion"]
    assert links.obstacle(kube.apply(single)) is None
    trust(gadgets, gadgets["spec"]["conversion"]["webhook"]["clientConfig"], authority.certificate)
    poll(lambda: not links.obstacle(objects), 30, lambda: links.obstacle(objects))
    links.await_use(objects)

    with pytest.raises(ApiError, match="denied the request"):
        kube.apply(configmap("bad"))
    assert "op" not in run.expected_to_work
    assert kube.create(gadget("g", "v2"))["apiVersion"].endswith("/v2")
    with Injection(run, links.target, faults.reset(), None), pytest.raises(ApiError, match="failed calling webhook"):
        kube.apply(configmap("cut"))
    assert kube.apply(configmap("good"))
    kube.delete("gadget/g")
    cluster.plane.end_run()
    with pytest.raises(ApiError, match="failed calling webhook"):
        kube.apply(configmap("late"))


def test_the_local_apiserver_is_told_why_it_gets_no_connection(lab, kube):
    cluster, closed = lab._run.clusters[kube.name], Port()
    kube.apply(NAMESPACE, SERVICE, POD)
    kube.apply(GADGETS)
    with pytest.raises(ApiError, match=r"conversion webhook .* Nothing is behind this Service.* lab\.install"):
        kube.create(gadget("g", "v2"))
    kube.eventually("pod/op", ".status.phase", equals="Running", namespace="system")
    for path in ("namespaces/system/pods/op/log", f"nodes/{kube.nodes[0]}/proxy/healthz"):
        with pytest.raises(ApiError, match="A simulated node has no kubelet"):
            cluster.client.find(f"/api/v1/{path}")
    for configuration, reason in (
        (CONFIGURATION, "Nothing is behind this Service"),
        (with_client_config(url=f"https://{closed.address}"), "egress.sock .* connection refused"),
    ):
        await_use(cluster.client, kube.apply(configuration))
        with pytest.raises(ApiError, match=reason):
            kube.apply(configmap("any"))
    closed.release()
