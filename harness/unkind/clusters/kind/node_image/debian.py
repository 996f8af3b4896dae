"""The Debian root file system that the images of all Kubernetes versions share."""

import hashlib
import shutil
from pathlib import Path

from unkind.model.errors import HarnessError
from unkind.system.process import run
from unkind.tools import cache

_PACKAGES = (
    "busybox-static",
    "catatonit",
    "conntrack",
    "containerd",
    "containernetworking-plugins",
    "dbus",
    "iproute2",
    "iptables",
    "kmod",
    "mount",
    "procps",
    "runc",
    "systemd",
    "systemd-sysv",
)
_ARGUMENTS = (
    "--variant=minbase",
    "--format=tar",
    f"--include={','.join(_PACKAGES)}",
    *(f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("locale", "man")),
    "trixie",
)
RECIPE = hashlib.sha256(" ".join(_ARGUMENTS).encode()).hexdigest()[:12]


def root_file_system(folder: Path) -> Path:
    """A tar archive in the folder, made if it is not there. The caller holds the folder's lock."""
    archive = folder / f"debian-{RECIPE}.tar"
    if archive.exists():
        return archive
    if shutil.which("mmdebstrap") is None:
        raise HarnessError(
            "Building a node image needs mmdebstrap, which is not installed. "
            "On Debian or Ubuntu: apt-get install mmdebstrap debian-archive-keyring"
        )
    cache.announce(f"installing Debian 13 into {archive}, which takes about a minute")
    partial = archive.with_suffix(".partial")
    try:
        run(["mmdebstrap", *_ARGUMENTS, partial], timeout=1800)
        partial.rename(archive)
    except HarnessError as error:
        raise HarnessError(
            f"{error}\nmmdebstrap needs Debian's mirror (it obeys http_proxy), a debian-archive-keyring that knows "
            "Debian 13, and either root or user namespaces."
        ) from error
    finally:
        partial.unlink(missing_ok=True)
    return archive
