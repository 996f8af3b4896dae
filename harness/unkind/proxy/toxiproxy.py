"""TCP links through the real Toxiproxy server. The only importer of `toxiproxy`."""

import itertools
import threading
from pathlib import Path
from typing import Any

from toxiproxy.api import APIConsumer

from unkind.model.errors import HarnessError
from unkind.proxy.tunnel import Traffic
from unkind.system.background import poll
from unkind.system.ports import REFUSALS, Port, is_listening
from unkind.system.process import Process, log_tail
from unkind.tools import catalog


class Toxiproxy:
    def __init__(self, folder: Path) -> None:
        program = catalog.locate("toxiproxy-server")
        self._port = Port()
        self._log = folder / "toxiproxy.log"
        self._names = itertools.count(1)
        # The client keeps its server's address on the class, so each server gets a subclass.
        self._api: Any = type("Api", (APIConsumer,), {"host": self._port.host, "port": self._port.number})
        command = [str(program), "-host", self._port.host, "-port", str(self._port.number)]
        with self._log.open("ab") as log:
            self._process = Process(command, output=log, env={"LOG_LEVEL": "error", "GOGC": "400"})
        try:
            poll(self._is_ready, 30, lambda: f"Toxiproxy did not start:\n{log_tail(self._log)}")
        except BaseException:
            self.close()
            raise

    def _is_ready(self) -> bool:
        self.check()
        return is_listening(self._port.host, self._port.number)

    @property
    def is_alive(self) -> bool:
        return self._process.exit_code is None

    def check(self) -> None:
        if not self.is_alive:
            raise HarnessError(f"Toxiproxy died with exit code {self._process.exit_code}:\n{log_tail(self._log)}")

    def unique_name(self) -> str:
        return f"unkind-{next(self._names)}"

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """The client's own methods set no time-out, obey HTTP_PROXY and ignore a 500; this one does not."""
        try:
            response = getattr(self._api, method)(path, json=body, timeout=30, proxies={"http": "", "all": ""})
            response.raise_for_status()
        except Exception as error:  # the client's errors share no base class
            if isinstance(error, OSError) and getattr(error, "response", None) is None:
                self._process.wait(1)  # it may be dying
            self.check()
            raise HarnessError(f"Toxiproxy refused {method.upper()} {path}: {error}") from None
        return response.json() if response.content else None

    def close(self) -> None:
        self._process.kill()
        self._port.release()


class TcpLink:
    def __init__(self, server: Toxiproxy, upstream: str, host: str, traffic: Traffic) -> None:
        self._server, self.traffic = server, traffic
        self.port = Port(host)
        name = server.unique_name()
        self._path = f"/proxies/{name}"
        self._refusers: set[str] = set()
        self._switch = threading.Lock()
        server.call("post", "/proxies", {"name": name, "listen": self.port.address, "upstream": upstream})

    def impair(self, kind: str, streams: tuple[str, ...], attributes: dict[str, int]) -> list[str]:
        """Adds a toxic to each stream, and returns their names."""
        names = [self._server.unique_name() for _ in streams]
        for name, stream in zip(names, streams, strict=True):
            toxic = {"name": name, "type": kind, "stream": stream, "toxicity": 1, "attributes": attributes}
            self._server.call("post", f"{self._path}/toxics", toxic)
        return names

    def repair(self, toxics: list[str]) -> None:
        for name in toxics:
            self._server.call("delete", f"{self._path}/toxics/{name}")

    def refuse(self, reason: str, on: bool) -> None:
        """While there is any reason to, it closes every connection and refuses new ones."""
        with self._switch:
            (self._refusers.add if on else self._refusers.discard)(reason)
            enabled = not self._refusers
            if not enabled:
                REFUSALS.declare(self.port.number, refuses=True)
            if self._server.call("post", self._path, {"enabled": enabled})["enabled"] != enabled:
                raise HarnessError(f"Toxiproxy did not switch its link on {self.port.address} on or off.")
            if enabled:
                REFUSALS.declare(self.port.number, refuses=False)

    def close(self) -> None:
        try:
            if self._server.is_alive:
                self._server.call("delete", self._path)
        finally:
            REFUSALS.ports.discard(self.port.number)
            self.port.release()
