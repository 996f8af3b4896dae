"""Chooses the back end for each cluster, and can say why."""

from pathlib import Path

from unkind.clusters.existing import ExistingPlane
from unkind.clusters.kind import images, ownership
from unkind.clusters.kind.engine import Engine
from unkind.clusters.kind.plane import KindPlane
from unkind.clusters.local import LocalPlane
from unkind.clusters.plane import ClusterSpec, ControlPlane
from unkind.model.errors import HarnessError, NeedsRealKubelet, UsageError
from unkind.settings import Settings
from unkind.system.background import Background
from unkind.tools import catalog

_PROGRAMS = {
    "local": catalog.LOCAL_PROGRAMS,
    "kind": ("kind", "kubectl", "toxiproxy-server"),
    "existing": ("toxiproxy-server",),
}


class Backends:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._automatic: dict[str, tuple[str, str]] = {}
        self._engine: Engine | None = None
        self.has_installed = False

    def describe(self) -> str:
        backend, reason = self._choose(self.settings.kubernetes)
        nodes = ", nodes simulated" if backend == "local" else ""
        cluster = "context" if backend == "existing" else "kubernetes"
        own = catalog.own_kubernetes() if backend == "local" else None
        version = f"kubernetes {own} (your own kube-apiserver)" if own else self.settings.describe(cluster)
        return f"backend {backend} ({reason}){nodes}, {version}"

    def as_options(self, prefix: str) -> list[str]:
        """The command-line options that make the same choices."""
        settings = self.settings
        backend = self._choose(settings.kubernetes)[0]
        chosen = {"backend": backend, "kubernetes": settings.kubernetes, "kind-config": settings.kind_config}
        if backend == "existing":
            chosen = {"backend": backend, "kubeconfig": settings.kubeconfig, "context": settings.context}
        return [f"{prefix}{name}={value}" for name, value in chosen.items() if value]

    def for_cluster(self, kubernetes: str, *, simulated: bool, real: bool) -> str:
        if simulated and (real or self.settings.backend not in ("auto", "local")):
            raise UsageError("Only simulated nodes take a 'capacity'. Leave it out, or use the local back end.")
        backend, reason = ("local", "") if simulated else self._choose(kubernetes)
        if real and backend == "local":
            raise NeedsRealKubelet(f"needs a real kubelet, and the back end is local ({reason})")
        return backend

    def install(self, backend: str, kubernetes: str) -> None:
        """What a cluster and its controllers need, so that no install holds up a test that has begun."""
        self.has_installed = True
        if backend == "kind":
            self._required_engine()  # or the download would be for nothing
        missing = [program for program in _PROGRAMS[backend] if not catalog.is_installed(program, kubernetes)]
        for program in missing:
            catalog.locate(program, kubernetes)
        if missing:  # only then, so that a cache which serves without it needs no network
            catalog.locate("kubectl")  # it builds kustomizations

    def provide(self, spec: ClusterSpec, folder: Path, background: Background) -> ControlPlane:
        self.install(spec.backend, spec.kubernetes)
        if spec.backend == "local":
            return LocalPlane(spec, folder, background)
        if spec.backend == "existing":
            assert self.settings.kubeconfig
            assert self.settings.context
            return ExistingPlane(spec, folder, background, self.settings.kubeconfig, self.settings.context)
        return KindPlane(spec, folder, background, self._required_engine())

    def _required_engine(self) -> Engine:
        try:
            return self._found_engine()
        except HarnessError as error:
            raise HarnessError(
                f"The kind back end needs a container engine, but {error}. "
                "Install and start Docker or Podman, or choose the local back end."
            ) from None

    def _found_engine(self) -> Engine:
        if self._engine is None:
            self._engine = Engine.find()
            ownership.remove_abandoned(self._engine, kept_too=False)
        return self._engine

    def _choose(self, kubernetes: str) -> tuple[str, str]:
        if self.settings.backend != "auto":
            return self.settings.backend, self.settings.sources.get("backend", "chosen")
        if kubernetes not in self._automatic:
            try:
                engine = self._found_engine()
                choice = "kind", f"auto: {engine.name} has {images.obtain(engine, kubernetes)}"
            except HarnessError as error:
                choice = "local", f"auto: {error}"
            self._automatic[kubernetes] = choice
        return self._automatic[kubernetes]
