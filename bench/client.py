"""The requests that the benchmarks time. They send them from a process of their own."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import apiclient
from apiclient import CONFIGMAPS


class Client:
    """One connection, on which a refusal is an error."""

    def __init__(self, kubeconfig: Path) -> None:
        self._client = apiclient.Client(kubeconfig, certificate=True)
        self._client.connect()

    def request(self, method: str, path: str, body: Any = None) -> Any:
        return _granted(self._client.request(method, path, body), path).json()

    def create(self, name: str) -> Any:
        obj = {"metadata": {"name": name, "labels": {"bench": "yes"}}, "data": {"filler": "x" * 1000}}
        return self.request("POST", CONFIGMAPS, obj)

    def change(self, name: str, value: int) -> Any:
        return self.request("PATCH", f"{CONFIGMAPS}/{name}", {"data": {"value": str(value)}})

    def watch(self, revision: str) -> Iterator[Any]:
        path = f"{CONFIGMAPS}?watch=1&resourceVersion={revision}"
        return map(json.loads, _granted(self._client.request("GET", path, preload_content=False), path))


def _granted(answer: apiclient.Answer, path: str) -> apiclient.Answer:
    if answer.status >= 300:
        raise RuntimeError(f"{path}: {answer.status} {answer.read()!r}")
    return answer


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
