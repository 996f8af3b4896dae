"""The local back end: the real control plane as processes on this machine, with simulated nodes."""

import asyncio
import contextlib
import shutil
import signal
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from unkind.clusters import egress, elections, flags
from unkind.clusters.collector import OwnerWatch
from unkind.clusters.plane import (
    APISERVER,
    CLIENT_COMPONENTS,
    CONTROLLER_MANAGER,
    ETCD,
    NODE,
    SCHEDULER,
    START_TIMEOUT,
    ClusterSpec,
    ControlPlane,
)
from unkind.clusters.reset.baseline import Baseline
from unkind.clusters.simulated.fleet import Fleet
from unkind.clusters.simulated.node import SimulatedNode
from unkind.clusters.volumes import default_class
from unkind.clusters.volumes.provisioner import Provisioner
from unkind.kube.connection import Unreachable, write_kubeconfig
from unkind.model.errors import ApiError, HarnessError
from unkind.model.events import Change
from unkind.model.objects import Object
from unkind.system.background import Background, poll
from unkind.system.certificates import Authority
from unkind.system.host import MIB, require_room
from unkind.system.ports import LOOPBACK, Port
from unkind.system.process import Process, log_tail
from unkind.tools import catalog

# A socket in the cluster's private folder, which no other user can reach. Relative, to fit any TMPDIR.
_ETCD_SOCKET = "etcd.sock:0"
_PEER_URL = "unix://peer.sock:0"
_FRONT_PROXY = "front-proxy-client"  # who the apiserver is to an aggregated API
_ENVIRONMENT = {"GOGC": "400"}
_ROOM_NEEDED = 150 * MIB  # etcd begins by allocating two files of 64 MB


class LocalPlane(ControlPlane):
    backend = "local"
    has_real_nodes = False

    def __init__(self, spec: ClusterSpec, folder: Path, background: Background) -> None:
        super().__init__(spec, folder, background)
        self._port = Port()
        self._baseline = Baseline(self)
        self._egress = egress.Egress(folder)
        self._processes: dict[str, Process] = {}
        self._lock = threading.RLock()
        self._log_offsets: dict[str, int] = {}
        self._fleet: Fleet | None = None
        self._provisioner: Provisioner | None = None
        self._launch_offsets: dict[str, int] = {}
        self._deposed: set[str] = set()

    def boot(self) -> None:
        try:
            self._boot()
        except HarnessError:
            dead = [part for part, process in self._processes.items() if process.exit_code is not None]
            if dead and dead[0] in self.spec.flags:
                raise flags.rejection(dead[0], self._printed(dead[0])) from None
            raise

    def _boot(self) -> None:
        require_room(self.folder, _ROOM_NEEDED, "TMPDIR")
        self._commands = {part: self._command(part) for part in (ETCD, APISERVER, *CLIENT_COMPONENTS)}
        self._write_credentials()
        self._launch(ETCD)
        # An apiserver that finds no socket backs off for a second.
        poll(self._etcd_listens, START_TIMEOUT, lambda: f"etcd did not start:\n{log_tail(self._log(ETCD))}")
        self.background.run(self._egress.start())
        self._launch(APISERVER)
        self.connect()
        self.await_ready()
        for component in CLIENT_COMPONENTS:
            self._launch(component)
        self.discover()
        aged = default_class.create(self.client)
        if SCHEDULER in self.spec.flags:  # nothing else would show that it has accepted them
            poll(self._scheduler_runs, START_TIMEOUT, lambda: f"{SCHEDULER} did not start.")
        for component in CLIENT_COMPONENTS:
            elections.await_leader(self, component)
        self._baseline.take()
        default_class.let_age(aged)

    def suits(self, spec: ClusterSpec) -> bool:
        return replace(spec, nodes=self.spec.nodes, capacity=self.spec.capacity) == self.spec

    def begin_run(self, spec: ClusterSpec, on_failure: Callable[[BaseException], None]) -> None:
        self._owners, self._on_failure = OwnerWatch(), on_failure
        if not self._fleet:  # the nodes of a set-up live on with their pods, and so outlast `on_failure`
            self._fleet = Fleet(self.connection, self.version, lambda error: self._on_failure(error), spec.heartbeat)
            self.node_names = self.background.run(self._fleet.start(spec.nodes, spec.capacity))
        self._provisioner = Provisioner(self.connection, on_failure)
        self.background.run(self._provisioner.start())

    def end_run(self) -> None:
        if self._provisioner:
            provisioner, self._provisioner = self._provisioner, None
            self.background.run(provisioner.close())
        self.background.run(self._egress.forget())
        self._end_nodes()

    def lead_service(self, address: str, to: str) -> None:
        self.background.run(self._egress.lead(address, to))

    def observe(self, change: Change, obj: Object) -> None:
        self._baseline.observe(change)
        if self._owners.needs_new_collector(change, obj):
            asyncio.get_running_loop().run_in_executor(None, self._restart_controller_manager, self._on_failure)

    def keep_set_up(self) -> None:
        self._baseline.keep()
        self.has_set_up = True

    def reset(self) -> str | None:
        self._end_nodes()
        self._log_offsets = {part: self._log(part).stat().st_size for part in self._commands}
        while self._deposed:  # its successor may still be waiting for the Lease
            self.kill(self._deposed.pop())
        for component in [each for each in CLIENT_COMPONENTS if each not in self._processes]:
            try:
                elections.vacate(self, component)
            except ApiError as error:  # from a webhook or policy that the run has left
                return str(error)
            self.revive(component)
            elections.await_leader(self, component)
        return self._baseline.restore()

    def kill(self, part: str) -> None:
        if self._fleet and part.startswith(NODE):
            self.background.run(self._fleet.kill(part.removeprefix(NODE)))
            return
        with self._lock:
            if process := self._processes.pop(part, None):
                process.kill()

    def revive(self, part: str) -> None:
        if self._fleet and part.startswith(NODE):
            self.background.run(self._fleet.revive(part.removeprefix(NODE)))
            return
        with self._lock:
            if part not in self._processes:
                self._launch(part)

    def set_frozen(self, part: str, frozen: bool) -> None:
        if self._fleet and part.startswith(NODE):
            self.background.run(self._fleet.set_frozen(part.removeprefix(NODE), frozen))
        elif process := self._processes.get(part):
            process.send(signal.SIGSTOP if frozen else signal.SIGCONT)

    def crash_container(self, pod: Object, container: str, exit_code: int) -> bool:
        node = self._node_of(pod)
        return self.background.call(lambda: node.crash_container(pod["metadata"]["uid"], container, exit_code))

    def set_ready(self, pod: Object, containers: list[str], ready: bool) -> None:
        node = self._node_of(pod)
        self.background.call(lambda: node.set_ready(pod["metadata"]["uid"], containers, ready))

    def check(self) -> None:
        self._egress.check()
        with self._lock:
            for part, process in sorted(self._processes.items(), key=lambda item: item[0] != ETCD):
                if process.exit_code is None:
                    continue
                if part not in elections.elected(self) or "leaderelection lost" not in self._printed(part).lower():
                    raise HarnessError(f"{part} died with exit code {process.exit_code}:\n{log_tail(self._log(part))}")
                self._deposed.add(part)  # it is meant to exit then, and a kubelet would start it again
                self.kill(part)
                self._launch(part)

    def save_logs(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for part in self._commands:
            with self._log(part).open("rb") as source, (folder / f"{part}.log").open("wb") as copy:
                source.seek(self._log_offsets.get(part, 0))
                shutil.copyfileobj(source, copy)

    def close(self) -> None:
        self.has_set_up = False
        self.end_run()
        self._baseline.close()
        for part in reversed(list(self._processes)):
            self.kill(part)
        self.background.run(self._egress.close())
        if hasattr(self, "connection"):
            self.connection.close()
        self._port.release()

    def _end_nodes(self) -> None:
        if self._fleet and not self.has_set_up:
            fleet, self._fleet = self._fleet, None
            self.background.run(fleet.close())

    def _node_of(self, pod: Object) -> SimulatedNode:
        assert self._fleet
        return self._fleet.node(pod["spec"]["nodeName"])

    def _restart_controller_manager(self, on_failure: Callable[[BaseException], None]) -> None:
        try:
            with self._lock:
                if CONTROLLER_MANAGER in self._processes:  # otherwise the test has taken it over
                    self.check()  # a restart must not hide a death
                    self.kill(CONTROLLER_MANAGER)
                    with contextlib.suppress(Unreachable):  # under a fault, the Lease has to run out
                        elections.vacate(self, CONTROLLER_MANAGER)
                    self._launch(CONTROLLER_MANAGER)
        except Exception as error:  # nobody awaits this thread
            on_failure(error)

    def _etcd_listens(self) -> bool:
        self.check()
        return (self.folder / _ETCD_SOCKET).exists()

    def _scheduler_runs(self) -> bool:
        self.check()
        return "Starting Kubernetes Scheduler" in self._printed(SCHEDULER)

    def _printed(self, part: str) -> str:
        """Since its last launch."""
        return self._log(part).read_bytes()[self._launch_offsets[part] :].decode(errors="replace")

    def _log(self, part: str) -> Path:
        return self.folder / f"{part}.log"

    def _launch(self, part: str) -> None:
        with self._log(part).open("ab") as log:
            self._launch_offsets[part] = log.tell()
            self._processes[part] = Process(self._commands[part], output=log, env=_ENVIRONMENT, cwd=self.folder)
        if part == ETCD:
            threading.Thread(target=self._follow, args=[self._processes[ETCD]], name="unkind-etcd", daemon=True).start()

    def _follow(self, etcd: Process) -> None:
        """If etcd dies unasked, the apiserver goes too: it would keep each request waiting for a minute."""
        etcd.wait()
        with self._lock:
            if self._processes.get(ETCD) is etcd and APISERVER in self._processes:
                self._processes[APISERVER].send(signal.SIGKILL)

    def _write_credentials(self) -> None:
        authority = self.authority = Authority()
        (self.folder / "ca.crt").write_bytes(authority.certificate)
        authority.server(LOOPBACK, "localhost").save(self.folder, "apiserver")
        authority.client("service-accounts").save(self.folder, "sa")
        # Whoever this one signs for may speak for any user, so it is not the cluster's own.
        front = Authority()
        (self.folder / "front-proxy-ca.crt").write_bytes(front.certificate)
        front.client(_FRONT_PROXY).save(self.folder, _FRONT_PROXY)
        admin = authority.client("unkind", "system:masters")
        write_kubeconfig(self.kubeconfig, f"https://{self._port.address}", authority.certificate, admin)

    def _command(self, part: str) -> list[str]:
        if part in CLIENT_COMPONENTS:
            return self.component_command(part, self.kubeconfig)
        program = str(catalog.locate(part, self.spec.kubernetes))
        if part == ETCD:
            return [
                program,
                "--data-dir=etcd",
                f"--listen-client-urls=unix://{_ETCD_SOCKET}",
                f"--advertise-client-urls=unix://{_ETCD_SOCKET}",
                f"--listen-peer-urls={_PEER_URL}",
                f"--initial-advertise-peer-urls={_PEER_URL}",
                f"--initial-cluster=default={_PEER_URL}",
                "--heartbeat-interval=10",
                "--election-timeout=50",
                "--unsafe-no-fsync",
                "--log-level=warn",
            ]
        command = [
            program,
            f"--etcd-servers=unix://{_ETCD_SOCKET}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self._port.number}",
            "--endpoint-reconciler-type=none",
            "--cert-dir=.",
            "--tls-cert-file=apiserver.crt",
            "--tls-private-key-file=apiserver.key",
            "--client-ca-file=ca.crt",
            "--anonymous-auth=false",
            "--authorization-mode=Node,RBAC",
            "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
            "--service-account-key-file=sa.key",
            "--service-account-signing-key-file=sa.key",
            f"--service-cluster-ip-range={egress.SERVICE_NETWORK}",
            f"--egress-selector-config-file={egress.CONFIGURATION}",
            "--kubelet-preferred-address-types=InternalIP,ExternalIP",  # it would look a node's name up by itself
            "--requestheader-client-ca-file=front-proxy-ca.crt",
            f"--requestheader-allowed-names={_FRONT_PROXY}",
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
            f"--proxy-client-cert-file={_FRONT_PROXY}.crt",
            f"--proxy-client-key-file={_FRONT_PROXY}.key",
            "--allow-privileged=true",
        ]
        return self.spec.with_flags(APISERVER, command)
