"""Reads objects from dicts, files, folders and kustomizations."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from unkind.model.errors import HarnessError, UsageError
from unkind.model.objects import Object
from unkind.system.process import run
from unkind.system.yamlfile import YamlMap, parse_documents, read_documents
from unkind.tools.catalog import locate

Source = str | os.PathLike[str] | Mapping[str, Any] | Iterable[Mapping[str, Any]]

_SUFFIXES = (".yaml", ".yml", ".json")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def read_manifests(source: Source) -> list[Object]:
    """Fresh copies of the source's objects, with lists unpacked. It needs no cluster."""
    if isinstance(source, str | os.PathLike):
        objects = [obj for file, found in _documents(Path(source)) for d in found for obj in _objects(d, file)]
        if not objects:
            raise UsageError(
                f"{source} holds no Kubernetes object. Name a file that has one, or a folder with a kustomization"
                f" or with {', '.join(_SUFFIXES)} files directly in it."
            )
        return objects
    documents = source if isinstance(source, Iterable) and not isinstance(source, Mapping) else [source]
    if objects := [obj for document in documents for obj in _objects(document, None)]:
        return objects
    raise UsageError("The list holds no Kubernetes object. Give at least one.")


def objects_in(output: str, where: str) -> list[Object]:
    return [obj for d in parse_documents(output, where, allow_duplicates=True) for obj in _objects(d, where)]


def kustomization_of(path: Path) -> Path | None:
    folder = path.parent if path.name in _KUSTOMIZATIONS else path
    return next((folder / name for name in _KUSTOMIZATIONS if _is_file(folder / name)), None)


def chart_of(path: Path) -> Path | None:
    """The chart's folder or archive, if the path names a Helm chart."""
    if _is_file(path):
        return path.parent if path.name == "Chart.yaml" else path if path.name.endswith((".tgz", ".tar.gz")) else None
    return path if _is_file(path / "Chart.yaml") and not kustomization_of(path) else None


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises on a name that is too long)


def _documents(path: Path) -> Iterator[tuple[str, list[Any]]]:
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise UsageError(f"There is no file or folder {path.absolute()}.")
    if kustomization := kustomization_of(path):
        where = f"(kubectl kustomize {kustomization.parent})"
        yield where, parse_documents(_kustomize(kustomization.parent), where)
    elif chart_of(path):
        raise UsageError(
            f"{path} is an unrendered Helm chart. Give it to lab.install, or to a scenario's `install`."
            " For its objects alone, apply the output of `helm template`."
        )
    else:
        files = sorted(f for f in path.iterdir() if f.suffix in _SUFFIXES and f.is_file()) if path.is_dir() else [path]
        for file in files:
            yield str(file), read_documents(file, allow_duplicates=True)  # kubectl takes the last, so files have them


def _kustomize(folder: Path) -> str:
    kubectl = locate("kubectl")
    try:
        return run([str(kubectl), "kustomize", str(folder.absolute())], timeout=120)
    except HarnessError as error:
        raise UsageError(f"The kustomization in {folder} does not build. {error}") from None


def _objects(document: Any, file: str | None, implied: Mapping[str, str] | None = None) -> Iterator[Object]:
    where = f"{file}:{document.line}: this" if file and isinstance(document, YamlMap) else f"{file}: a document"
    where = where if file else "An object"
    if not isinstance(document, Mapping):
        raise UsageError(
            f"{where} is not a Kubernetes object: it must be a mapping with an apiVersion and a kind."
            " Separate several objects with '---', or put them in a List."
        )
    obj = {**(implied or {}), **document}
    if missing := [key for key in ("apiVersion", "kind") if not _is_text(obj.get(key))]:
        raise UsageError(f"{where} is not a Kubernetes object: it needs {' and '.join(missing)}, as text.")
    if obj["kind"].endswith("List") and ("items" in obj or obj["kind"] == "List"):
        if not isinstance(items := obj.get("items") or [], list | tuple):
            raise UsageError(f"{where} is a {obj['kind']} whose items are not a list. Begin each with '- '.")
        for item in items:
            yield from _objects(item, file, {"apiVersion": obj["apiVersion"], "kind": obj["kind"].removesuffix("List")})
        return
    metadata = obj.get("metadata")
    if not (isinstance(metadata, Mapping) and _is_text(metadata.get("name") or metadata.get("generateName"))):
        raise UsageError(f"{where} is a {obj['kind']} without a name. Set metadata.name, in quotes if it is a number.")
    yield _plain(obj)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value)


def _plain(value: Any) -> Any:
    """A copy in which no two places share a part, as aliases do."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
