"""A client for each protocol that the proxy speaks. `watch` gives the seconds that so many events took."""

import asyncio
import itertools
import json
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import aiohttp
import apiclient

from bench.client import CONFIGMAPS, Client, time_lifecycles
from unkind.tools.golang import find_go


class Http1:
    name = "HTTP/1.1"
    lifecycles = staticmethod(time_lifecycles)

    def watch(self, kubeconfig: Path, revision: str, count: int, on_open: Callable[[], object]) -> float:
        events = Client(kubeconfig).watch(revision)
        on_open()
        began = time.perf_counter()
        _verify([event["type"] for event in itertools.islice(events, count)], count)
        return time.perf_counter() - began


class Http2:
    """In Go, because a Python client's own work on HTTP/2 would hide the proxy's."""

    name = "HTTP/2"

    def __init__(self, folder: Path) -> None:
        self._program = folder / "http2"
        source = Path(__file__).with_name("http2") / "main.go"
        subprocess.run([find_go(), "build", "-o", self._program, source], cwd=folder, check=True)

    def lifecycles(self, kubeconfig: Path, count: int) -> dict[str, list[float]]:
        return json.loads(subprocess.check_output([self._program, kubeconfig, "lifecycles", str(count)]))

    def watch(self, kubeconfig: Path, revision: str, count: int, on_open: Callable[[], object]) -> float:
        command = [self._program, kubeconfig, "watch", str(count), revision]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
            client.stdout.readline()
            on_open()
            return float(client.stdout.read())


class WebSocket:
    name = "WebSocket"
    lifecycles = None

    def watch(self, kubeconfig: Path, revision: str, count: int, on_open: Callable[[], object]) -> float:
        client = apiclient.Client(kubeconfig, certificate=True)
        url = f"{client.server}{CONFIGMAPS}?watch=1&resourceVersion={revision}"

        async def watch() -> float:
            async with (
                aiohttp.ClientSession(
                    headers={"Authorization": f"Bearer {client.token}"} if client.token else {}
                ) as http,
                http.ws_connect(url, ssl=client.tls, origin=client.server) as socket,
            ):
                on_open()
                began = time.perf_counter()
                _verify([(await socket.receive_json())["type"] for _ in range(count)], count)
                return time.perf_counter() - began

        return asyncio.run(watch())


def _verify(actions: Iterable[str], count: int) -> None:
    if sum(action in ("ADDED", "DELETED") for action in actions) != count:
        raise RuntimeError("The watch did not deliver every event.")
