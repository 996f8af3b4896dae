"""A host program's place in a pod: what it finds around it, and the ways in and out."""

import asyncio
import contextlib
import os
import re
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from unkind.model.errors import HarnessError, UsageError
from unkind.runners.host import HostRunner, expand, home_without_kube, inherited_environment
from unkind.runners.sandbox.namespaces import Mount, Namespaces, require_namespaces
from unkind.runners.sandbox.relay import Relay
from unkind.system.background import Background, Tasks
from unkind.system.ports import LOOPBACK, REFUSALS, connect, is_listening
from unkind.system.process import Process

_API_NAMES = ("kubernetes.default.svc.cluster.local", "kubernetes.default.svc", "kubernetes.default", "kubernetes")
_LOCAL_PORT = re.compile(r"(?<![\w.-])(?:127\.0\.0\.1|localhost):(\d{1,5})\b")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")


@dataclass(frozen=True)
class Place:
    hostname: str
    service_address: str
    address: str = LOOPBACK
    ports: frozenset[int] = frozenset()  # on which the program says it will listen
    aliases: tuple[str, ...] = ()  # more lines for /etc/hosts

    @property
    def service_port(self) -> int:
        """A program cannot listen on 443 of every address while the apiserver's has that port."""
        return next(port for port in (443, *range(6443, 65536)) if port not in self.ports)

    @property
    def variables(self) -> dict[str, str]:
        return {"KUBERNETES_SERVICE_HOST": self.service_address, "KUBERNETES_SERVICE_PORT": str(self.service_port)}

    @property
    def hosts(self) -> str:
        own = [f"{self.address} {self.hostname}", f"{self.service_address} {' '.join(_API_NAMES)}"]
        return "\n".join([f"{LOOPBACK} localhost", "::1 localhost", *own, *self.aliases, ""])


class Surroundings:
    def __init__(
        self, place: Place, folder: Path, background: Background, on_failure: Callable[[BaseException], None]
    ) -> None:
        require_namespaces()
        self._place, self._folder, self._background, self._on_failure = place, folder, background, on_failure
        self._tasks, self._lock = Tasks(on_failure), threading.RLock()
        self._namespaces: Namespaces | None = None
        self._relays: dict[tuple[str, int], Relay] = {}
        self._is_closed = False

    def start(
        self,
        host: HostRunner,
        apiserver: str,
        output: int,
        mounts: Sequence[Mount],
        declared: Mapping[str, str] | None = None,
        arguments: Sequence[str] = (),
    ) -> Process:
        """`declared` and `arguments` are the container's; `host` has what the test gave."""
        program, place = host.program(), self._place
        environment = self._environment(declared or {}, host.env)
        words = [program, *(expand(word, environment) for word in host.command[1:])]
        given = [*words, *(environment[name] for name in host.env)]
        with self._lock:
            namespaces = self._open()
            address, _, port = apiserver.rpartition(":")
            self._lead((place.service_address, place.service_port), (address, int(port)))
            for number in {int(found) for text in given for found in _LOCAL_PORT.findall(text)} - place.ports:
                if number < 1 << 16 and is_listening(LOOPBACK, number):
                    self.reach(number)
            needed = [self._folder, *_needed(Path(program), host.cwd, given)]
            mounts = [*self._own_mounts(), *mounts]
            return namespaces.run(
                [*words, *arguments], env=environment, cwd=host.cwd, mounts=mounts, needed=needed, output=output
            )

    async def dial(self, port: int) -> socket.socket:
        if self._place.address != LOOPBACK:
            with contextlib.suppress(ConnectionRefusedError):
                return await connect(await asyncio.to_thread(self._new_socket), self._place.address, port)
        return await connect(await asyncio.to_thread(self._new_socket), LOOPBACK, port)

    def reach(self, port: int) -> None:
        with self._lock:
            if not self._is_closed:
                self._open()
                self._lead((LOOPBACK, port), (LOOPBACK, port))

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._namespaces:
                REFUSALS.followers.remove(self._follow)
                self._background.run(self._tasks.cancel())
                for relay in self._relays.values():
                    relay.listener.close()
                self._namespaces.close()
                self._namespaces = None

    def _open(self) -> Namespaces:
        place = self._place
        if self._is_closed:
            raise HarnessError(f"Nothing can start in pod {place.hostname}, which has ended.")
        if self._namespaces is None:
            for name in ("root", "nothing"):
                (self._folder / name).mkdir(exist_ok=True)
            (self._folder / "hosts").write_text(place.hosts)
            (self._folder / "hostname").write_text(f"{place.hostname}\n")
            addresses = [address for address in (place.address, place.service_address) if address != LOOPBACK]
            self._namespaces = Namespaces(place.hostname, addresses, self._folder / "root")
            REFUSALS.followers.append(self._follow)
        return self._namespaces

    def _new_socket(self) -> socket.socket:
        if (namespaces := self._namespaces) is None:
            raise ConnectionRefusedError(f"pod {self._place.hostname} is not running")
        try:
            return namespaces.new_socket()
        except OSError as error:
            if not self._is_closed:  # or the program would be blamed for not answering
                self._on_failure(HarnessError(f"The network of pod {self._place.hostname} broke: {error}."))
            raise

    def _lead(self, inside: tuple[str, int], outside: tuple[str, int]) -> None:
        if inside in self._relays:
            self._relays[inside].destination = outside
        else:
            self._relays[inside] = Relay(self._bind(inside), outside, self._tasks)
        self._follow()

    def _follow(self) -> None:
        with self._lock:
            for relay in () if self._is_closed else self._relays.values():
                self._background.run(relay.follow())

    def _bind(self, inside: tuple[str, int]) -> socket.socket:
        listener = self._new_socket()
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(inside)
        except OSError as error:
            listener.close()
            raise UsageError(
                f"Port {inside[1]} of this machine cannot be led into pod {self._place.hostname}: {error.strerror}. "
                "Have the program listen on another."
            ) from None
        return listener

    def _own_mounts(self) -> Iterator[Mount]:
        yield Mount(self._folder / "hosts", "/etc/hosts")
        if Path("/etc/hostname").exists():
            yield Mount(self._folder / "hostname", "/etc/hostname")
        if os.path.isdir(kube := os.path.expanduser("~/.kube")):  # noqa: PTH111, PTH112 - these never raise
            yield Mount(self._folder / "nothing", kube)  # Java, for one, finds the home without $HOME

    def _environment(self, declared: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
        place = self._place
        inherited = inherited_environment(home_without_kube(self._folder))
        # This machine's proxies are out of reach, and some clients ignore NO_PROXY.
        found = {name: value for name, value in inherited.items() if name.lower() not in _PROXIES}
        found |= {"HOSTNAME": place.hostname, **place.variables, **declared}
        found |= {name: expand(value, found | dict(given)) for name, value in given.items()}
        if any(name.lower() in _PROXIES for name in found):
            chosen = {**declared, **{name: found[name] for name in given}}
            direct = [chosen.get("NO_PROXY"), chosen.get("no_proxy"), LOOPBACK, "localhost", place.service_address]
            found["NO_PROXY"] = found["no_proxy"] = ",".join(filter(None, [*direct, *_API_NAMES]))
        return found


def _needed(program: Path, cwd: Path, given: Sequence[str]) -> Iterator[Path]:
    """What no volume may hide: the program, what runs it, and the paths that the test has named."""
    yield from (cwd, program, Path(sys.prefix), Path(sys.base_prefix))
    with contextlib.suppress(OSError), program.open("rb") as file:
        if interpreter := re.match(rb"#!\s*(/\S+)", file.read(256)):
            yield Path(os.fsdecode(interpreter[1]))
    for part in {part for text in given for part in (text, *re.split(r"[=:,\s]", text)) if part}:
        if os.path.exists(path := os.path.normpath(cwd / part)):  # noqa: PTH110 - never raises
            yield Path(path)
