"""A webhook that keeps its connections open, prints what it is asked, and reads its certificate again on SIGHUP."""

import http.server
import json
import os
import signal
import ssl
import sys
from pathlib import Path

FOLDER = Path(sys.argv[1] if sys.argv[1:] else os.environ["UNKIND_WEBHOOK_CERT_DIR"])


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        if review["kind"] == "ConversionReview":
            objects = [{**obj, "apiVersion": request["desiredAPIVersion"]} for obj in request["objects"]]
            response = {"result": {"status": "Success"}, "convertedObjects": objects}
        else:
            print("asked", request["name"])
            response = {"allowed": request["name"] != "bad"}
        data = json.dumps({**review, "response": {"uid": request["uid"], **response}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    def get_request(self):
        connection, address = self.socket.accept()
        return self.tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False), address

    def handle_error(self, *_):
        pass

    def load(self, *_):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(FOLDER / "tls.crt", FOLDER / "tls.key")
        self.tls = tls
        os.write(1, b"loaded\n")


server = Server(("127.0.0.1", int(os.environ["UNKIND_WEBHOOK_PORT"])), Handler)
server.load()
signal.signal(signal.SIGHUP, server.load)
print("ready")
server.serve_forever()
