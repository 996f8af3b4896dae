"""A container's readiness probe, as a kubelet runs it, but with no initial delay and eagerly until it passes."""

import http.client
import socket
import ssl
import time
from collections.abc import Callable

from unkind.model.objects import Object


class Readiness:
    def __init__(self, container: Object, dial: Callable[[int], socket.socket]) -> None:
        self._probe: Object = container.get("readinessProbe") or {}
        self._ports = {port.get("name"): port["containerPort"] for port in container.get("ports") or []}
        self._dial = dial
        self.begin_anew()

    @property
    def can_be_run(self) -> bool:
        """An exec probe's program is in the image."""
        return any(kind in self._probe for kind in ("httpGet", "tcpSocket", "grpc"))

    def begin_anew(self) -> None:
        self.complaint: str | None = "has not been probed yet" if self.can_be_run else None
        self._failures, self._due = 0, 0.0

    def update(self) -> None:
        if not self.can_be_run or time.monotonic() < self._due:
            return
        complaint = self._attempt()
        self._failures = self._failures + 1 if complaint else 0
        if self.complaint or not complaint or self._failures >= self._probe["failureThreshold"]:
            self.complaint = complaint
        self._due = 0.0 if self.complaint else time.monotonic() + self._probe["periodSeconds"]

    def _attempt(self) -> str | None:
        action = self._probe.get("httpGet") or self._probe.get("tcpSocket") or self._probe["grpc"]
        port = self._ports.get(action["port"], action["port"])
        what = f"fails its readiness probe on port {port}"
        if not isinstance(port, int):
            return f"{what}: the container has no port of that name"
        try:
            with self._dial(port) as connection:
                status, body = self._get(connection, action) if "httpGet" in self._probe else (200, "")
        except (OSError, http.client.HTTPException) as error:
            return f"{what}: {getattr(error, 'strerror', None) or repr(error)}"
        return None if 200 <= status < 400 else f"{what}: GET {action['path']} gives {status} {body}"

    def _get(self, connection: socket.socket, action: Object) -> tuple[int, str]:
        connection.settimeout(self._probe["timeoutSeconds"])
        if action.get("scheme") == "HTTPS":
            unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # as a kubelet's
            unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
            connection = unverified.wrap_socket(connection)
        with connection:
            client = http.client.HTTPConnection(action.get("host") or "localhost")
            client.sock = connection
            headers = {each["name"]: each["value"] for each in action.get("httpHeaders") or []}
            client.request("GET", "/" + action["path"].lstrip("/"), headers=headers)
            with client.getresponse() as response:
                return response.status, " ".join(response.read(300).decode(errors="replace").split())
