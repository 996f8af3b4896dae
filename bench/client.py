"""A lean API client, so that little of what is timed is its own. The benchmarks run it in a process of its own."""

import base64
import http.client
import json
import ssl
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

CONFIGMAPS = "/api/v1/namespaces/default/configmaps"


class Client:
    def __init__(self, kubeconfig: Path) -> None:
        config = json.loads(kubeconfig.read_text())
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        self._headers = {"Authorization": f"Bearer {user['token']}"} if "token" in user else {}
        if not self._headers:
            with tempfile.NamedTemporaryFile(buffering=0) as file:
                file.write(b"".join(base64.b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key")))
                tls.load_cert_chain(file.name)
        self._connection = http.client.HTTPSConnection(cluster["server"].removeprefix("https://"), context=tls)
        self._connection.connect()

    def request(self, method: str, path: str, body: Any = None) -> Any:
        return json.loads(self._send(method, path, body).read())

    def create(self, name: str) -> Any:
        obj = {"metadata": {"name": name, "labels": {"bench": "yes"}}, "data": {"filler": "x" * 1000}}
        return self.request("POST", CONFIGMAPS, obj)

    def change(self, name: str, value: int) -> Any:
        return self.request("PATCH", f"{CONFIGMAPS}/{name}", {"data": {"value": str(value)}})

    def watch(self, revision: str) -> Iterator[Any]:
        response = self._send("GET", f"{CONFIGMAPS}?watch=1&resourceVersion={revision}", None)
        return map(json.loads, _lines(response))

    def _send(self, method: str, path: str, body: Any) -> http.client.HTTPResponse:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        data = None if body is None else json.dumps(body).encode()
        self._connection.request(method, path, data, {**self._headers, "Content-Type": kind})
        response = self._connection.getresponse()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {response.status} {response.read()!r}")
        return response


def _lines(response: http.client.HTTPResponse) -> Iterator[bytes]:
    rest = b""
    while chunk := response.read1(1 << 16):
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines


def time_lifecycles(kubeconfig: Path, count: int) -> dict[str, list[float]]:
    """The seconds of each request, as objects are made, read, changed and deleted."""
    client, seconds = Client(kubeconfig), dict[str, list[float]]()
    requests = {
        "create": lambda: client.create("one"),
        "get": lambda: client.request("GET", f"{CONFIGMAPS}/one"),
        "patch": lambda: client.change("one", 1),
        "delete": lambda: client.request("DELETE", f"{CONFIGMAPS}/one"),
    }
    for _ in range(count):
        for verb, request in requests.items():
            began = time.perf_counter()
            request()
            seconds.setdefault(verb, []).append(time.perf_counter() - began)
    return seconds
