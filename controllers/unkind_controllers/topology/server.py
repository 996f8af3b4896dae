"""Serves the endpoints and the metrics over HTTP, on loopback only."""

import json
import logging
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from .endpoints import Endpoints, Refusal
from .metrics import REQUEST_THREAD, TopologyCollector
from .model import Object

log = logging.getLogger(__name__)

_LARGEST_BODY = 16 * 1024 * 1024


class Server(ThreadingHTTPServer):
    def __init__(self, port: int, collector: TopologyCollector) -> None:
        super().__init__(("127.0.0.1", port), _Requests)
        self.registry = CollectorRegistry()
        self.registry.register(collector)

    def serve(self, endpoints: Endpoints) -> None:
        self.routes = endpoints.routes
        self.serve_forever()


class _Requests(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def handle(self) -> None:
        threading.current_thread().name = REQUEST_THREAD
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        if urlsplit(self.path).path == "/metrics":
            encode, content_type = choose_encoder(self.headers.get("Accept", ""))
            self._send(HTTPStatus.OK, content_type, encode(self.server.registry))
        else:
            self._answer()

    def do_POST(self) -> None:
        self._answer()

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)

    def _answer(self) -> None:
        try:
            status, answer = HTTPStatus.OK, self._route()
        except Refusal as refusal:
            status, answer = refusal.status, {"error": str(refusal)}
        except ValueError as error:
            status, answer = HTTPStatus.BAD_REQUEST, {"error": str(error)}
        self._send(status, "application/json", json.dumps(answer).encode() + b"\n")

    def _route(self) -> Object:
        url = urlsplit(self.path)
        request = self._body() if self.command == "POST" else dict(parse_qsl(url.query))
        if (endpoint := self.server.routes.get(route := f"{self.command} {url.path}")) is None:
            known = ", ".join(["GET /metrics", *self.server.routes])
            raise Refusal(HTTPStatus.NOT_FOUND, f"There is no {route}. Choose from: {known}.")
        return endpoint(request)

    def _body(self) -> Object:
        with suppress(ValueError):
            if 0 <= (length := int(self.headers.get("Content-Length", 0))) <= _LARGEST_BODY:
                body = json.loads(self.rfile.read(length) or "{}")
                if isinstance(body, dict):
                    return body
        raise ValueError(f"Send a JSON object of at most {_LARGEST_BODY} bytes.")

    def _send(self, status: HTTPStatus, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
