"""Puts Debian, Kubernetes and the files in `root/` together as an image."""

import contextlib
import hashlib
import io
import tarfile
import tempfile
import uuid
from pathlib import Path
from typing import IO

from unkind.clusters.kind.engine import Engine
from unkind.clusters.kind.node_image import debian
from unkind.clusters.kind.node_image.names import REPOSITORY, image_name, tag_of
from unkind.model.errors import HarnessError
from unkind.tools import cache, catalog

_ROOT = Path(__file__).with_name("root")
_LABEL = "unkind.recipe"
_PROGRAMS = {
    "usr/bin": ("kubeadm", "kubectl", "kubelet"),
    "kind/programs": ("coredns", "etcd", "kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler"),
}
_SETTINGS = (
    'ENTRYPOINT ["/kind/bin/boot"]',
    'CMD ["/sbin/init"]',
    "ENV container=docker",
    "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin",
    "ENV SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1",  # systemd 256 and later refuse cgroup v1 without it
    "STOPSIGNAL 37",  # SIGRTMIN+3, which halts systemd
)


def build(engine: Engine, kubernetes: str) -> str:
    """The image's name. An image that was built from today's recipe is left as it is."""
    kubernetes = catalog.kubernetes_version(kubernetes)
    image, recipe = image_name(kubernetes), _recipe(kubernetes)
    if _recipe_of(engine, image) == recipe:
        return image
    folder = cache.cache_root() / "node-image"
    try:
        with cache.locked(folder / ".lock", "building a node image"):
            if _recipe_of(engine, image) != recipe:  # the lock's last holder may have built it
                _assemble(engine, kubernetes, recipe, folder)
    except OSError as error:
        raise HarnessError(
            f"Cannot build {image}: {error}. Make room in {folder}, or set UNKIND_CACHE to another folder."
        ) from error
    return image


def _recipe(kubernetes: str) -> str:
    """A hash of all that goes into the image."""
    parts = [debian.RECIPE, *_SETTINGS, *_bake_command(kubernetes)]
    parts += [f"{name} {cache.sha256(path)}" for name, path in _assets().items()]
    for programs in _PROGRAMS.values():
        parts += [cache.sha256(own) if (own := catalog.named_by_user(name)) else name for name in programs]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]


def _recipe_of(engine: Engine, image: str) -> str | None:
    if not engine.has_image(image):
        return None
    return engine.run("image", "inspect", f'--format={{{{index .Config.Labels "{_LABEL}"}}}}', image).strip()


def _assets() -> dict[str, Path]:
    return {str(path.relative_to(_ROOT)): path for path in sorted(_ROOT.rglob("*")) if path.is_file()}


def _bake_command(kubernetes: str) -> list[str]:
    return ["/kind/bin/bake", f"v{kubernetes}", REPOSITORY, *(tag_of(name, kubernetes) for name in ("etcd", "coredns"))]


def _assemble(engine: Engine, kubernetes: str, recipe: str, folder: Path) -> None:
    image, base = image_name(kubernetes), f"localhost/unkind-node-base:{debian.RECIPE}"
    if not engine.has_image(base):
        engine.run("import", debian.root_file_system(folder), base, timeout=600)
    container = f"unkind-node-build-{uuid.uuid4().hex[:8]}"
    with tempfile.TemporaryFile(dir=folder) as files:
        _pack(files, kubernetes)
        cache.announce(f"building {image} with {engine.name}")
        try:
            # Privileged, because containerd mounts a layer to unpack it.
            options = (f"--name={container}", "--privileged", "--network=none")
            engine.run("create", *options, base, *_bake_command(kubernetes))
            engine.run("cp", "-", f"{container}:/", stdin=files, timeout=600)
            engine.run("start", "--attach", container, timeout=600)
            changes = [f"--change={setting}" for setting in (*_SETTINGS, f"LABEL {_LABEL}={recipe}")]
            engine.run("commit", *changes, container, image, timeout=600)
        finally:
            with contextlib.suppress(HarnessError):  # it may never have been created
                engine.run("rm", "--force", container)


def _pack(file: IO[bytes], kubernetes: str) -> None:
    sources = _assets()
    for folder, programs in _PROGRAMS.items():
        sources |= {f"{folder}/{name}": catalog.locate(name, kubernetes) for name in programs}
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, path in sources.items():
            content = path.read_bytes()
            member = tarfile.TarInfo(name)
            member.size = len(content)
            # Not from the file's own mode, which an installer may drop.
            member.mode = 0o755 if Path(name).parent.name in ("bin", "programs") else 0o644
            archive.addfile(member, io.BytesIO(content))
    file.seek(0)
