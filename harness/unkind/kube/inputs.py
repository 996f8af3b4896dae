"""Which files a source is made from, and a digest that changes when any of them does."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from unkind.kube.manifests import kustomization_of
from unkind.model.errors import UsageError
from unkind.system.yamlfile import read_documents

_MAX_FILES, _MAX_BYTES = 5000, 64 * 2**20
_MAY_NAME_FOLDERS = ("resources", "bases", "components", "generators", "transformers", "validators")


def roots_of(source: Path) -> list[Path]:
    """The source, and each kustomization that it draws on. Kustomize reads no file outside those folders."""
    file = kustomization_of(source)
    roots = [(file.parent if file else source).resolve()]
    for root in roots:
        roots += {path.resolve(): None for path in _named_by(root) if path.is_dir() and path.resolve() not in roots}
    return roots


def digest_of(source: Path) -> str | None:
    """None if it cannot be told quickly, or at all, as with a kustomization that names a URL."""
    digest, files, size = hashlib.sha256(), 0, 0
    try:
        for root in roots_of(source):
            if not all(path.exists() for path in _named_by(root)):
                return None
            for path in _walk(root):
                files, size = files + 1, size + (path.stat().st_size if path.is_file() else 0)
                if files > _MAX_FILES or size > _MAX_BYTES:
                    return None
                digest.update(os.fsencode(path) + b"\0" + os.fsencode(os.path.realpath(path)) + b"\0")
                digest.update(hashlib.sha256(path.read_bytes()).digest() if path.is_file() else b"")
    except (OSError, UsageError):
        return None  # whoever reads the source meets the same if it matters, and says so
    return digest.hexdigest() if source.is_file() or source.is_dir() else None


def _named_by(root: Path) -> Iterator[Path]:
    file = kustomization_of(root)
    for document in read_documents(file, allow_duplicates=True) if file else []:
        for key, entries in document.items() if isinstance(document, dict) else []:
            for entry in entries if isinstance(entries, list) else []:
                if key.lower() in _MAY_NAME_FOLDERS and isinstance(entry, str) and "\n" not in entry:
                    yield root / entry
                elif "://" in str(path := entry.get("path") if isinstance(entry, dict) else entry).partition("\n")[0]:
                    yield root / str(path)


def _walk(root: Path) -> Iterator[Path]:
    yield root
    for folder, folders, files in os.walk(root, followlinks=True):
        folders.sort()
        yield from (Path(folder, name) for name in sorted(folders + files))
