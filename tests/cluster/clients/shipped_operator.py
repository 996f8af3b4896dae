"""Its leader answers each ConfigMap that is labelled greet=me with another. It knows only a pod's surroundings."""

import argparse
import http.client
import http.server
import json
import os
import ssl
import threading
import time
from pathlib import Path

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
MAPS, LEASES = "/api/v1/namespaces/default/configmaps", "/apis/coordination.k8s.io/v1/namespaces/default/leases"
parser = argparse.ArgumentParser()
parser.add_argument("--pod")
parser.add_argument("--release", default="1")
parser.add_argument("--unready", action="store_true")
options = parser.parse_args()


def call(method, path, body=None):
    tls = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
    address = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
    connection = http.client.HTTPSConnection(*address, context=tls, timeout=5)
    headers = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}", "Content-Type": "application/json"}
    connection.request(method, path, body and json.dumps(body), headers)
    response = connection.getresponse()
    return response.status, json.load(response)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(503 if options.unready else 200, "the cache is cold" if options.unready else "ok")

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        self.answer(200, {**review, "response": {"uid": request["uid"], "allowed": request["name"] != "rude"}})

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


seen = {"version": None, "at": 0}


def leads():
    """A Lease that has not changed for two seconds is free."""
    spec = {"holderIdentity": options.pod, "leaseTransitions": time.time_ns() // 10**6 % 10**9}
    status, lease = call("GET", f"{LEASES}/greeter")
    if status == 404:
        return call("POST", LEASES, {"metadata": {"name": "greeter"}, "spec": spec})[0] == 201
    if lease["metadata"]["resourceVersion"] != seen["version"]:
        seen.update(version=lease["metadata"]["resourceVersion"], at=time.monotonic())
    is_mine = lease["spec"]["holderIdentity"] == options.pod or time.monotonic() - seen["at"] > 2
    return is_mine and call("PUT", f"{LEASES}/greeter", {**lease, "spec": spec})[0] == 200


def greet():
    maps = {each["metadata"]["name"]: each for each in call("GET", MAPS)[1]["items"]}
    for name, each in maps.items():
        if "greet" in each["metadata"].get("labels", {}) and f"to-{name}" not in maps:
            data = {
                "greeting": Path("/etc/greeter/greeting").read_text(),
                "by": options.pod,
                "release": options.release,
            }
            call("POST", MAPS, {"metadata": {"name": f"to-{name}"}, "data": data})


print("starting release", options.release)
health, hook = (http.server.ThreadingHTTPServer(("", port), Handler) for port in (8081, 9443))
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("/certs/tls.crt", "/certs/tls.key")
hook.socket = context.wrap_socket(hook.socket, server_side=True, do_handshake_on_connect=False)
for server in (hook, health):
    threading.Thread(target=server.serve_forever, daemon=True).start()
while True:
    try:
        if leads():
            greet()
    except (OSError, http.client.HTTPException) as error:
        print(repr(error))
    time.sleep(0.2)
