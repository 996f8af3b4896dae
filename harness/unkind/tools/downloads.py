"""Kubernetes' programs from the project's own release downloads."""

import os
import platform
import shutil
import urllib.request
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError

from tqdm import tqdm

from unkind.model.errors import HarnessError, UsageError
from unkind.tools.cache import sha256

_RELEASES = "https://dl.k8s.io/release"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_SILENCE = 30  # seconds


class Unreachable(HarnessError):
    pass


def fetch(program: str, kubernetes: str, output: Path) -> None:
    releases = os.environ.get("UNKIND_KUBERNETES_RELEASES", _RELEASES).rstrip("/")
    if not releases.startswith(("https://", "http://", "file://")):
        raise UsageError(f"UNKIND_KUBERNETES_RELEASES is '{releases}'. Give a URL such as {_RELEASES}, or unset it.")
    machine = platform.machine()
    url = f"{releases}/v{kubernetes}/bin/linux/{_ARCHITECTURES.get(machine, machine)}/{program}"
    checksum = output.with_suffix(".sha256")
    _download(f"{url}.sha256", checksum, is_quiet=True)
    _download(url, output)
    if checksum.read_bytes().split()[:1] != [sha256(output).encode()]:
        raise HarnessError(f"{url} does not have the SHA-256 that is published beside it. Try again.")
    checksum.unlink()
    output.chmod(0o755)


def _download(url: str, output: Path, *, is_quiet: bool = False) -> None:
    try:
        response = urllib.request.urlopen(url, timeout=_SILENCE)
    except HTTPError as error:
        raise Unreachable(f"{url} answers {error.code} {error.reason}") from error
    except (OSError, HTTPException) as error:
        raise Unreachable(f"{url} cannot be reached: {getattr(error, 'reason', error)}") from error
    size = int(response.headers.get("Content-Length", 0))
    bar = tqdm.wrapattr(response, "read", total=size, desc=output.name, mininterval=1, disable=is_quiet)
    with response, bar as source, output.open("wb") as file:
        try:
            shutil.copyfileobj(source, file)
        except (ConnectionError, TimeoutError, HTTPException) as error:
            raise HarnessError(f"The download of {url} broke off: {error}. Try again.") from error
