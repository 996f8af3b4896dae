"""Single packages from conda-forge. The only importer of rattler."""

import asyncio
import contextlib
import hashlib
import os
from pathlib import Path
from typing import BinaryIO

from rattler import Client, Gateway, RepoDataRecord, Subdir
from rattler.package_streaming import download_to_writer, extract
from tqdm import tqdm

from unkind.model.errors import HarnessError, UsageError
from unkind.system.background import Background
from unkind.tools.cache import cache_root

_TIMEOUT = 900


class Lacking(UsageError):
    pass


def unpack(package: str, version: str, destination: Path) -> None:
    """Downloads one package, verifies it against the channel's index, and unpacks it."""
    # A thread of its own, because the caller's may already be running an event loop.
    with contextlib.closing(Background()) as background:
        archive = background.run(_fetch(package, version, destination), timeout=2 * _TIMEOUT)
    extract(archive, destination)


async def _fetch(package: str, version: str, destination: Path) -> Path:
    channel = os.environ.get("UNKIND_CONDA_CHANNEL", "conda-forge")
    try:
        async with asyncio.timeout(_TIMEOUT):
            record = await _find(channel, package, version)
            archive = destination.with_name(record.file_name)
            with archive.open("wb") as file, _Download(file, record) as download:
                await download_to_writer(Client(), record.url, download)
    except (UsageError, HarnessError):
        raise
    except Exception as error:  # rattler's errors share no base class
        raise HarnessError(
            f"Cannot fetch {package} {version} from {channel}: {str(error) or 'it timed out'}\n"
            "Check the network, set UNKIND_CONDA_CHANNEL to a mirror, or put the programs in UNKIND_BIN_DIR."
        ) from error
    if download.digest.digest() != record.sha256:
        raise HarnessError(f"{record.file_name} does not have the SHA-256 that {channel} lists. Try again.")
    return archive


async def _find(channel: str, package: str, version: str) -> RepoDataRecord:
    gateway, platform = Gateway(cache_dir=cache_root() / "index"), Subdir.current()
    found = await gateway.query([channel], [platform], [package], recursive=False)
    records = sorted((r for group in found for r in group), key=lambda r: r.version)
    if wanted := [record for record in records if str(record.version) == version]:
        return max(wanted, key=lambda record: record.build_number)
    offered = ", ".join(list(dict.fromkeys(str(record.version) for record in records))[-12:])
    raise Lacking(
        f"{channel} has no {package} {version} for {platform}. Its latest are: {offered or 'none'}. "
        "Choose one of them, or put your own programs in UNKIND_BIN_DIR."
    )


class _Download:
    def __init__(self, file: BinaryIO, record: RepoDataRecord) -> None:
        self._file = file
        self.digest = hashlib.sha256()
        self._bar = tqdm(desc=record.file_name, total=record.size, unit="B", unit_scale=True, mininterval=1)

    def write(self, chunk: bytes) -> int:
        self.digest.update(chunk)
        self._bar.update(len(chunk))
        return self._file.write(chunk)

    def __enter__(self) -> "_Download":
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
