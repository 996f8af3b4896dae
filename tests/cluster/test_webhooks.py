"""Admission webhooks, served by a controller and reached through Toxiproxy."""

import pytest
from support import configmap, script

from unkind import ApiError, faults

SERVER = """
import http.server
class Deny(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        allowed = request["name"] != "bad"
        review["response"] = {"uid": request["uid"], "allowed": allowed, "status": {"message": self.path}}
        self.send_response(200), self.send_header("Content-Type", "application/json"), self.end_headers()
        self.wfile.write(json.dumps(review).encode())
api.revision()
server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Deny)
tls, folder = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), os.environ["UNKIND_WEBHOOK_CERT_DIR"]
tls.load_cert_chain(folder + "/tls.crt", folder + "/tls.key")
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
"""
CONFIGURATION = {
    "apiVersion": "admissionregistration.k8s.io/v1",
    "kind": "ValidatingWebhookConfiguration",
    "metadata": {"name": "deny"},
    "webhooks": [
        {
            "name": "deny.unkind.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 2,
            "clientConfig": {"service": {"namespace": "system", "name": "webhook", "path": "/validate"}},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
            ],
        }
    ],
}


def test_webhook_is_in_force_once_registered_and_can_be_cut_off(lab, kube):
    operator = lab.controller([*script(SERVER), "$(UNKIND_WEBHOOK_PORT)"], kube, start=False)
    webhook = operator.webhook()
    operator.start()
    webhook.register(CONFIGURATION)
    with pytest.raises(ApiError, match="denied the request: /validate"):
        kube.apply(configmap("bad"))
    with webhook.inject(faults.reset()), pytest.raises(ApiError, match="failed calling webhook"):
        kube.apply(configmap("good"))
    assert kube.apply(configmap("good"))
