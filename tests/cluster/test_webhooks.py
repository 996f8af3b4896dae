"""Admission and conversion webhooks, served by a controller and reached through Toxiproxy."""

import pytest
from support import configmap, script
from webhooks import CONFIGURATION, GADGETS, gadget

from unkind import ApiError, faults

SERVER = """
import http.server, ssl
class Deny(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        allowed = request.get("name") != "bad"
        review["response"] = {"uid": request["uid"], "allowed": allowed, "status": {"message": self.path}}
        if self.path.startswith("/convert?"):
            version = request["desiredAPIVersion"]
            objects = [{**obj, "apiVersion": version, "spec": {"as": version}} for obj in request["objects"]]
            review["response"] = {"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": objects}
        self.send_response(200), self.send_header("Content-Type", "application/json"), self.end_headers()
        self.wfile.write(json.dumps(review).encode())
api.revision()
server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Deny)
tls, folder = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), os.environ["UNKIND_WEBHOOK_CERT_DIR"]
tls.load_cert_chain(folder + "/tls.crt", folder + "/tls.key")
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
"""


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


def test_a_registered_crd_is_converted_by_the_webhook(lab, kube):
    operator = lab.controller([*script(SERVER), "$(UNKIND_WEBHOOK_PORT)"], kube, start=False)
    webhook = operator.webhook()
    kube.apply(GADGETS)
    with pytest.raises(ApiError, match="conversion webhook"):
        kube.create(gadget("g", "v2"))
    operator.start()
    webhook.register(GADGETS)
    assert kube.create(gadget("g", "v2"))["spec"] == {"as": "test.unkind.dev/v2"}
    assert kube.get("gadgets.v1.test.unkind.dev/g")["spec"] == {"as": "test.unkind.dev/v1"}
    assert [each["metadata"]["name"] for each in kube.list("crds")] == [GADGETS["metadata"]["name"]]
