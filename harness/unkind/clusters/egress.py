"""The local apiserver's only way out. It asks here for each connection, and gets none that leaves this machine."""

import asyncio
import contextlib
import ipaddress
import json
import os
from pathlib import Path

from unkind.model.errors import HarnessError
from unkind.system.background import Tasks
from unkind.system.ports import LOOPBACK

SERVICE_NETWORK = ipaddress.ip_network("10.96.0.0/16")
CONFIGURATION = "egress.json"
_SOCKET = "egress.sock"  # relative to the apiserver's folder, to fit any TMPDIR
_KUBELET_PORT = "10250"
_CHUNK = 65536


class Refused(Exception):
    """The apiserver quotes the reason in the error that its own caller gets."""


def destinations(address: str) -> list[tuple[str, int]]:
    """Where on this machine HOST:PORT is. No name is looked up, as that would ask the network."""
    host, _, port = address.rpartition(":")
    if not (port.isdecimal() and int(port) < 65536):
        raise Refused("This is not a port.")
    if host.lower().rstrip(".") == "localhost":
        return [(LOOPBACK, int(port)), ("::1", int(port))]
    try:
        ip = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        ip = None
    if ip and ip.is_loopback:
        return [(str(ip), int(port))]
    if ip and ip in SERVICE_NETWORK:
        raise Refused(
            "Nothing is behind this Service, as simulated pods run no program. "
            "Start the operator with lab.install, or point the webhook at a controller with webhook.register."
        )
    if port == _KUBELET_PORT:
        raise Refused("A simulated node has no kubelet for logs, exec or port-forward. Use real_kubelet=True.")
    raise Refused("The local apiserver dials nothing off this machine. Serve it on 127.0.0.1, or use kind.")


class Egress:
    """An HTTP CONNECT proxy on a socket in the cluster's private folder. It runs on the background loop."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._routes: dict[str, str] = {}
        self._failures: list[BaseException] = []
        self._tasks = Tasks(self._failures.append)
        self._server: asyncio.Server | None = None

    async def start(self) -> None:
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": _SOCKET}}}
        configuration = {
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            # Webhooks by URL count as the control plane; Services, pods and kubelets as the cluster.
            "egressSelections": [{"name": name, "connection": connection} for name in ("cluster", "controlplane")],
        }
        (self._folder / CONFIGURATION).write_text(json.dumps(configuration))
        self._descriptor = os.open(self._folder, os.O_RDONLY)  # a socket's path has room for only 107 bytes
        path = f"/proc/self/fd/{self._descriptor}/{_SOCKET}"
        self._server = await asyncio.start_unix_server(self._accept, path)

    async def lead(self, address: str, to: str) -> None:
        self._routes[address] = to

    async def forget(self) -> None:
        """Ends the routes, and the connections that the apiserver would otherwise keep for its next call."""
        self._routes.clear()
        await self._tasks.cancel()

    def check(self) -> None:
        for failure in self._failures:
            raise HarnessError(f"The apiserver's way to webhooks broke: {failure!r}") from failure

    async def close(self) -> None:
        if self._server:
            self._server.close()
            self._server = None
            os.close(self._descriptor)
        await self.forget()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._tasks.spawn(self._relay(reader, writer)).add_done_callback(lambda _: writer.close())

    async def _relay(self, from_caller: asyncio.StreamReader, to_caller: asyncio.StreamWriter) -> None:
        try:
            request = await from_caller.readuntil(b"\r\n\r\n")
        except (OSError, asyncio.IncompleteReadError):
            return  # the apiserver has given up, or been killed
        address = request.decode(errors="replace").removeprefix("CONNECT ").partition(" ")[0]
        try:
            from_server, to_server = await _connect(destinations(self._routes.get(address, address)))
        except Refused as reason:
            _send(to_caller, f"HTTP/1.1 502 {reason}\r\n\r\n".encode())
            return
        _send(to_caller, b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(_copy(from_caller, to_server), _copy(from_server, to_caller))


async def _connect(choices: list[tuple[str, int]]) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    errors = []
    for host, port in choices:
        try:
            return await asyncio.open_connection(host, port)
        except OSError as error:
            errors.append(os.strerror(error.errno or 0).lower())
    raise Refused(errors[0])


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """To close the writer ends the opposite direction too."""
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(_CHUNK):
            _send(writer, data)
            await writer.drain()


def _send(writer: asyncio.StreamWriter, data: bytes) -> None:
    if not writer.is_closing():
        writer.write(data)
