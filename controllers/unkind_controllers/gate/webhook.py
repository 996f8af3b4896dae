"""Serves admission reviews over HTTPS."""

import json
import logging
import socket
import ssl
import sys
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from ..runtime.objects import Object

log = logging.getLogger(__name__)

# The apiserver accepts 3 MiB, and a review can carry two objects.
_LARGEST_REVIEW = 8 * 1024 * 1024


def load_certificate(folder: Path) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "tls.crt", folder / "tls.key")
    return tls


class Webhook(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, host: str, port: int, tls: ssl.SSLContext, admit: Callable[[Object], Object]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Reviews)
        # The handshake is left to each connection's thread, so that a silent client blocks nobody.
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.admit = admit

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, name="webhook", daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        hung_up = isinstance(sys.exception(), OSError)
        log.log(logging.DEBUG if hung_up else logging.ERROR, "no review for %s", client_address, exc_info=True)


class _Reviews(BaseHTTPRequestHandler):
    server: Webhook
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 120  # longer than the apiserver keeps an idle connection, so that it hangs up first

    def do_POST(self) -> None:
        try:
            length = int(self.headers.get("Content-Length", ""))
            if not 0 <= length <= _LARGEST_REVIEW:
                raise ValueError(f"the body must have at most {_LARGEST_REVIEW} bytes")
            response = self.server.admit(json.loads(self.rfile.read(length))["request"])
        except (ValueError, LookupError, TypeError) as error:
            self.send_error(HTTPStatus.BAD_REQUEST, explain=f"Send an AdmissionReview as JSON: {error!r}")
            return
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
        body = json.dumps(review).encode()
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)
