import base64
import json
import os
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from runtime import Operator, main

USUAL_SIZE = "2"


class Defaults(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        patch = [{"op": "add", "path": "/data/size", "value": USUAL_SIZE}]
        response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
        response["patch"] = base64.b64encode(json.dumps(patch).encode()).decode()
        body = json.dumps(review | {"response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Defaulter(Operator):
    """Makes as many Secrets as a ConfigMap's size says. Its webhook fills that in, and is allowed to fail."""

    app = "defaulter"

    def reconcile(self, name):
        if order := self.api.get("configmaps", name):
            for number in range(int(self.size_of(order))):
                self.api.create("secrets", self.secret(name, name=f"{name}-{number}"))

    def size_of(self, order):
        return order["data"].get("size", USUAL_SIZE)

    def run(self):
        folder, tls = Path(os.environ["UNKIND_WEBHOOK_CERT_DIR"]), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "tls.crt", folder / "tls.key")
        server = ThreadingHTTPServer(("127.0.0.1", int(os.environ["UNKIND_WEBHOOK_PORT"])), Defaults)
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        super().run()


class CountsOnTheWebhook(Defaulter):
    def size_of(self, order):
        return order["data"]["size"]


if __name__ == "__main__":
    main(Defaulter, {"counts-on-the-webhook": CountsOnTheWebhook})
