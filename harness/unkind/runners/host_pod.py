"""A program of this machine that stands for one container of one pod."""

import os
import shutil
import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from unkind.kube.connection import Connection, Unreachable
from unkind.model.errors import ApiError, HarnessError
from unkind.model.objects import Object
from unkind.model.references import Name, mounted_volumes, referred_to
from unkind.runners.container import volumes
from unkind.runners.container.environment import expand, variables
from unkind.runners.container.sources import MissingError, Sources
from unkind.runners.container.tokens import Account, NoTokenError, Tokens
from unkind.runners.host import HostRunner
from unkind.runners.runner import Access
from unkind.runners.sandbox.namespaces import Mount
from unkind.runners.sandbox.surroundings import Place, Surroundings
from unkind.system.background import Background
from unkind.system.process import Process

_ROOT_AUTHORITY = ("ConfigMap", "kube-root-ca.crt")


class HostPod:
    def __init__(
        self,
        pod: Object,
        container: str,
        command: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: Path,
        folder: Path,
        connection: Connection,
        background: Background,
        service_address: str,
        on_failure: Callable[[BaseException], None],
        is_apiserver_down: Callable[[], bool] = lambda: False,
    ) -> None:
        self.env, self.cwd = dict(env), cwd
        self._command, self._folder, self._connection = list(command), folder, connection
        self._sources = Sources(pod, allocatable=_allocatable(folder))
        self._container = self._sources.container(container)
        self._volumes = {volume["name"]: volume for volume in mounted_volumes(pod, self._container)}
        self._place = _place(pod, self._container, service_address)
        self._surroundings = Surroundings(self._place, folder, background, on_failure)
        self.tokens = Tokens(Account.of(pod), connection, is_down=is_apiserver_down, on_change=self._update_volumes)
        self._versions: dict[Name, int | None] = dict.fromkeys(referred_to(pod, self._container))  # None: not yet read
        self._written: dict[str, dict[str, volumes.File]] = {}
        self._authority = ""
        self._lock, self._closed = threading.RLock(), threading.Event()
        self._has_started = False
        self.tokens.keep_renewing(on_failure)

    @property
    def volume_folder(self) -> Path:
        return self._folder / "volumes"

    def obstacle(self) -> str | None:
        with self._lock:
            try:
                self._read_the_unseen()
                for name, volume in self._volumes.items():
                    if name not in self._written:  # what is mounted stays, even if its object goes
                        volumes.files(volume, self._sources, self.tokens.get)
                variables(self._container, self._sources, {})
            except MissingError as missing:
                return str(missing)
            except (NoTokenError, Unreachable) as error:
                return f"cannot get its volumes: {str(error).rstrip('.')}"
            return None

    def start(self, access: Access, output: int) -> Process:
        container = self._container
        with self._lock:  # to the end, as an update removes the file that a subPath is about to be bound to
            if obstacle := self.obstacle():
                raise HarnessError(f"Pod {self._sources.pod['metadata']['name']} cannot start: it {obstacle}.")
            self._authority = access.authority.decode()
            if self._has_started:
                self.tokens.rotate_when_possible()
            self._has_started = True
            self._write_volumes()
            declared = variables(container, self._sources, self._place.variables)
            known = declared | self.env
            arguments = [expand(word, known) for word in container.get("command", [])[1:] + container.get("args", [])]
            mounts = [self._mount(mount, known) for mount in container.get("volumeMounts", [])]
            host = HostRunner(self._command, self.env, self.cwd)
            return self._surroundings.start(host, access.address, output, mounts, declared, arguments)

    def changed(self, obj: Object, *, exists: bool) -> None:
        metadata = obj["metadata"]
        with self._lock:
            pod = self._sources.pod
            if metadata.get("uid") == pod["metadata"]["uid"]:
                self._sources.pod = {**obj, "status": pod["status"]}  # its addresses may not be stored yet
            elif not self._note((obj["kind"], metadata["name"]), obj, exists=exists):
                return
            self._update_volumes()

    async def dial(self, port: int) -> socket.socket:
        return await self._surroundings.dial(port)

    def reach(self, port: int) -> None:
        self._surroundings.reach(port)

    def close(self) -> None:
        with self._lock:
            self._closed.set()
        self.tokens.close()
        self._surroundings.close()

    def _note(self, name: Name, obj: Object, *, exists: bool) -> bool:
        """Returns whether it is news: a watch may be behind what was read."""
        version = int(obj["metadata"]["resourceVersion"])
        if name not in self._versions or version < (self._versions[name] or 0):
            return False
        self._versions[name] = version
        if exists:
            self._sources.objects[name] = obj
        else:
            self._sources.objects.pop(name, None)
        return True

    def _read_the_unseen(self) -> None:
        namespace = self._sources.pod["metadata"]["namespace"]
        for kind, name in [name for name, version in self._versions.items() if version is None]:
            try:
                found = self._connection.request("GET", f"/api/v1/namespaces/{namespace}/{kind.lower()}s/{name}")
                self._note((kind, name), found, exists=True)
            except ApiError as error:
                if error.status != 404:
                    raise
                self._versions[kind, name] = 0

    def _update_volumes(self) -> None:
        with self._lock:
            if self._has_started and not self._closed.is_set():
                self._write_volumes()

    def _write_volumes(self) -> None:
        objects = self._sources.objects
        root = objects.get(_ROOT_AUTHORITY)
        if root and self._authority.strip() not in (trusted := root.get("data", {}).get("ca.crt", "")):
            # A cluster that is not ours has not signed the proxy's certificate.
            objects[_ROOT_AUTHORITY] = {**root, "data": {"ca.crt": f"{trusted}\n{self._authority}"}}
        for name, volume in self._volumes.items():
            try:
                contents = volumes.files(volume, self._sources, self.tokens.get)
            except MissingError:
                continue  # it keeps its last files
            if contents != self._written.get(name):
                (folder := self._folder / "volumes" / name).mkdir(parents=True, exist_ok=True)
                if volumes.is_projected(volume):
                    volumes.write(folder, contents)
                self._written[name] = contents

    def _mount(self, mount: Object, known: Mapping[str, str]) -> Mount:
        volume = self._folder / "volumes" / mount["name"]
        part = mount.get("subPath") or expand(mount.get("subPathExpr", ""), known)
        if not (source := (volume / part).resolve()).is_relative_to(volume.resolve()):
            raise HarnessError(f"The subPath '{part}' leads out of the volume {mount['name']}. Name a path inside it.")
        if not source.exists():
            source.mkdir(parents=True)
        is_read_only = mount.get("readOnly", False) or volumes.is_projected(self._volumes[mount["name"]])
        return Mount(source, os.path.normpath("/" + mount["mountPath"].lstrip("/")), is_read_only)


def _place(pod: Object, container: Object, service_address: str) -> Place:
    spec = pod["spec"]
    return Place(
        spec.get("hostname") or pod["metadata"]["name"][:63].rstrip("-."),
        service_address,
        pod["status"]["podIP"],
        frozenset(port["containerPort"] for port in container.get("ports", [])),
        tuple(" ".join([alias["ip"], *alias.get("hostnames", [])]) for alias in spec.get("hostAliases", [])),
    )


def _allocatable(folder: Path) -> dict[str, int]:
    """This machine's, since that is where the program runs."""
    return {
        "cpu": len(os.sched_getaffinity(0)),
        "memory": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        "ephemeral-storage": shutil.disk_usage(folder).total,
    }
