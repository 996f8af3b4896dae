"""A kind cluster as a control plane."""

import json
import os
import shlex
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from unkind.clusters import elections
from unkind.clusters.kind import images, node_image, ownership, readiness
from unkind.clusters.kind.config import cluster_config
from unkind.clusters.kind.engine import PROVIDER, Engine, LocalImage
from unkind.clusters.kind.flags import boot_watching
from unkind.clusters.kind.nat import Nat
from unkind.clusters.kind.node import NodeContainer
from unkind.clusters.plane import CLIENT_COMPONENTS, NODE, START_TIMEOUT, ClusterSpec, ControlPlane
from unkind.clusters.reset.baseline import Baseline
from unkind.clusters.simulated.script import KILLED
from unkind.clusters.volumes import default_class
from unkind.clusters.volumes.folders import Folders
from unkind.clusters.volumes.provisioner import Provisioner
from unkind.kube.connection import MERGE_PATCH
from unkind.model.errors import ApiError, HarnessError, UsageError
from unkind.model.events import Change
from unkind.model.objects import Object
from unkind.system.background import Background, poll
from unkind.system.certificates import Authority, KeyPair
from unkind.system.process import run
from unkind.tools import catalog

_CREATE_TIMEOUT = 1200  # it may have to pull the image


class KindPlane(ControlPlane):
    backend = "kind"

    def __init__(self, spec: ClusterSpec, folder: Path, background: Background, engine: Engine) -> None:
        super().__init__(spec, folder, background)
        self._engine = engine
        self._config = cluster_config(spec)
        self._program = catalog.locate("kind")
        self._claim = ownership.Claim(engine)
        self._control = NodeContainer(engine, f"{self._claim.name}-control-plane")
        self._parked: set[str] = set()
        self._baseline = Baseline(self)
        self._loaded: dict[str, str] = {}  # the id that each image had
        self.nat: dict[str, Nat] = {}  # by node
        self._provisioner: Provisioner | None = None

    def boot(self) -> None:
        if self.spec.flags:
            boot_watching(self._boot, self._control, self.spec.flags)
        else:
            self._boot()

    def _boot(self) -> None:
        self._create()
        self.node_names = ownership.containers_of(self._engine, self._claim.name)
        self.nat = {name: Nat(self.node(name)) for name in self.node_names}
        self._folders = Folders({name: self.node(name).run for name in self.node_names})
        self.webhook_host = self._control.gateway()
        self.connect()
        self.await_ready()
        self.discover()
        aged = default_class.create(self.client)
        for name in ("ca.crt", "ca.key", "sa.key"):
            (self.folder / name).write_text(self._control.run("cat", f"/etc/kubernetes/pki/{name}"))
        self.authority = Authority(KeyPair(*((self.folder / name).read_bytes() for name in ("ca.crt", "ca.key"))))
        readiness.await_system(self)
        self.apiserver_addresses = self._find_apiserver()
        if self.spec.kind_config is None:  # `nodes` counts the nodes that take pods
            untainted = {"spec": {"taints": None}}
            self.connection.request("PATCH", f"/api/v1/nodes/{self._control.name}", untainted, headers=MERGE_PATCH)
        self._baseline.take()
        default_class.let_age(aged)

    def suits(self, spec: ClusterSpec) -> bool:
        return replace(spec, nodes=max(1, spec.nodes)) == replace(self.spec, nodes=max(1, self.spec.nodes))

    def begin_run(self, spec: ClusterSpec, on_failure: Callable[[BaseException], None]) -> None:
        self._provisioner = Provisioner(self.connection, on_failure, self._folders)
        self.background.run(self._provisioner.start())

    def end_run(self) -> None:
        self._stop_provisioner()
        for nat in self.nat.values():
            nat.clear()

    def lead_service(self, address: str, to: str) -> None:
        self.nat[self._control.name].lead(address, to)

    def node(self, name: str) -> NodeContainer:
        return NodeContainer(self._engine, name)

    def observe(self, change: Change, obj: Object) -> None:
        self._baseline.observe(change)

    def keep_set_up(self) -> None:
        self._baseline.keep()
        self.has_set_up = True

    def reset(self) -> str | None:
        returning = sorted(self._parked)
        for component in returning:
            try:
                elections.vacate(self, component)
            except ApiError as error:  # from a webhook or policy that the run has left
                return str(error)
            self.revive(component)
        for component in returning:
            elections.await_leader(self, component)
        if difference := self._baseline.restore():
            return difference
        if not self.has_set_up:
            self._folders.clear()
        for component in returning:
            readiness.await_component(self, component)
        readiness.await_system(self)
        return self._baseline.restore() if returning else None

    def kill(self, part: str) -> None:
        if node := self._node(part):
            node.run("systemctl", "stop", "kubelet")
            node.kill_workloads()
            return
        self._control.park(part)
        self._parked.add(part)
        self._control.signal_component(part, "SIGKILL")
        if part in CLIENT_COMPONENTS:  # its share of the node is free only once the kubelet has let go
            pod = f"/api/v1/namespaces/kube-system/pods/{part}-{self._control.name}"
            poll(lambda: not self.client.find(pod), START_TIMEOUT, lambda: f"The kubelet did not stop {part}.")

    def revive(self, part: str) -> None:
        if node := self._node(part):
            node.run("systemctl", "start", "kubelet")
        else:
            self._control.unpark(part)
            self._parked.remove(part)

    def set_frozen(self, part: str, frozen: bool) -> None:
        signal = "SIGSTOP" if frozen else "SIGCONT"
        if node := self._node(part):
            node.run("systemctl", "kill", f"--signal={signal}", "kubelet")
        else:
            self._control.signal_component(part, signal)

    def crash_container(self, pod: Object, container: str, exit_code: int) -> bool:
        if exit_code != KILLED:
            raise UsageError(
                f"A real container is crashed with SIGKILL, so it ends with {KILLED} and not {exit_code}. "
                "Leave the exit code out, or use the local back end."
            )
        return self.node(pod["spec"]["nodeName"]).kill_container(pod["metadata"]["uid"], container)

    def load_image(self, image: str) -> None:
        if not self._engine.has_image(image):
            raise UsageError(f"{self._engine.name} has no image {image}. Build or pull it first.")
        archive = self.folder / "image.tar"
        try:
            self._engine.run("save", "--output", archive, image, timeout=_CREATE_TIMEOUT)
            self._kind("load", "image-archive", archive)
        finally:
            archive.unlink(missing_ok=True)

    def share_image(self, image: str) -> LocalImage | None:
        """Loads it if the engine has it, unless the nodes have that very image already."""
        found = self._engine.find_image(image)
        if found and self._loaded.get(found.name) != found.id:
            self.load_image(found.name)
            self._loaded[found.name] = found.id
        return found

    def save_logs(self, folder: Path) -> None:
        for name in self.node_names:
            self.node(name).save_logs(folder / name)

    def keep(self) -> str:
        for component in sorted(self._parked):
            self.revive(component)
        self._claim.keep()
        kubeconfig = shlex.quote(str(shutil.copy(self.kubeconfig, self._claim.folder)))
        reach = f"kubectl --kubeconfig={kubeconfig} get pods --all-namespaces"
        return f"unkind: the kind cluster {self._claim.name} stays up until `unkind clean`. Reach it with:\n  {reach}"

    def close(self) -> None:
        is_gone = False
        try:
            self._stop_provisioner()
            self._baseline.close()
            if hasattr(self, "connection"):
                self.connection.close()
            if not self._claim.is_kept:
                self._kind("delete", "cluster")
                is_gone = True
        finally:
            self._claim.release(is_gone=is_gone)

    def _create(self) -> None:
        kubernetes, config = self.spec.kubernetes, self._config
        names_its_own = any("image" in node for node in config.get("nodes") or [])
        image = "" if names_its_own else images.preferred(self._engine, kubernetes)
        if is_built := image == node_image.image_name(kubernetes):
            config = node_image.adapt(config, kubernetes)
        (self.folder / "cluster.yaml").write_text(json.dumps(config))
        try:
            self._create_beside_others("--config=cluster.yaml", *[f"--image={image}"] * bool(image))
        except HarnessError as error:
            if image and not self._engine.has_image(image):
                raise HarnessError(f"kind cannot pull {image}; {images.how_to_build(kubernetes)}.\n{error}") from None
            raise
        if is_built:
            node_image.start_dns(self._control)

    def _create_beside_others(self, *options: str) -> None:
        """On a new Podman, each kind that boots at the same time makes the network, and all but one give up."""
        try:
            self._kind("create", "cluster", *options)
        except HarnessError as error:
            if not ("failed to ensure podman network" in str(error) and "already exists" in str(error)):
                raise
            self._kind("create", "cluster", *options)

    def _stop_provisioner(self) -> None:
        if self._provisioner:
            provisioner, self._provisioner = self._provisioner, None
            self.background.run(provisioner.close())

    def _find_apiserver(self) -> list[str]:
        """As pods can reach it: by its Service, or on its node."""
        service = self.client.get("service/kubernetes", "default")["spec"]["clusterIP"]
        behind = self.client.get("endpointslice/kubernetes", "default")
        return [f"{service}:443", f"{behind['endpoints'][0]['addresses'][0]}:{behind['ports'][0]['port']}"]

    def _node(self, part: str) -> NodeContainer | None:
        return self.node(part.removeprefix(NODE)) if part.startswith(NODE) else None

    def _kind(self, *arguments: str | Path) -> None:
        command = [self._program, *arguments, f"--name={self._claim.name}"]
        env = {**os.environ, PROVIDER: self._engine.name, "KUBECONFIG": str(self.kubeconfig)}
        run(command, timeout=_CREATE_TIMEOUT, env=env, cwd=self.folder, spare_daemons=True)
