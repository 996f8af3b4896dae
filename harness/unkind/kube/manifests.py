"""Reads objects from dicts, files and folders."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from unkind.model.errors import UsageError
from unkind.model.objects import Object

Source = str | os.PathLike[str] | Mapping[str, Any] | Iterable[Mapping[str, Any]]


def read_manifests(source: Source) -> list[Object]:
    if isinstance(source, str | os.PathLike):
        return list(_from_path(Path(source)))
    return [_checked(obj, "An object") for obj in ([source] if isinstance(source, Mapping) else source)]


def _from_path(path: Path) -> Iterator[Object]:
    if not path.exists():
        raise UsageError(f"There is no file or folder {path.absolute()}.")
    files = sorted(f for f in path.iterdir() if f.suffix in (".yaml", ".yml", ".json")) if path.is_dir() else [path]
    for file in files:
        try:
            documents = list(yaml.safe_load_all(file.read_bytes()))
        except yaml.YAMLError as error:
            raise UsageError(f"{file} is not valid YAML: {error}") from None
        yield from (_checked(document, str(file)) for document in documents if document is not None)


def _checked(obj: Any, where: str) -> Object:
    if not (isinstance(obj, Mapping) and obj.get("apiVersion") and obj.get("kind")):
        raise UsageError(f"{where} is not a Kubernetes object: it needs an apiVersion and a kind.")
    return dict(obj)
