"""The objects of an operator as it ships: a Helm chart, a kustomization, or plain manifests."""

import json
import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import orjson
import yaml

from unkind.kube import helm
from unkind.kube.inputs import digest_of
from unkind.kube.manifests import chart_of, read_manifests
from unkind.model.errors import UsageError
from unkind.model.objects import Object

_Part = str | os.PathLike[str] | Mapping[str, Any]
Sources = _Part | Iterable[_Part]
Values = _Part | Sequence[_Part]

_rendered: dict[Hashable, bytes] = {}


def render(
    source: Sources,
    *,
    release: str,
    namespace: str,
    values: Values | None,
    kubernetes: str,
    api_versions: Sequence[str] = (),
) -> list[Object]:
    """Fresh copies. The keywords matter to charts only; `api_versions` are those beyond Kubernetes' own."""
    parts = _listed(source)
    if not parts:
        raise UsageError("The list holds no Kubernetes object. Give at least one.")
    settings = (release, namespace, read_values(parts, values), kubernetes, tuple(api_versions))
    objects = []
    for part in parts:
        if chart := _chart(part):
            objects += _cached(chart, settings, partial(helm.template, chart, *settings))
        elif isinstance(part, str | os.PathLike):
            objects += _cached(Path(part), None, partial(read_manifests, part))
        else:
            objects += read_manifests([part])
    return objects


def read_values(source: Sources, values: Values | None) -> tuple[tuple[str, bytes], ...]:
    """For each, what to call it in an error, and its YAML."""
    parts = _listed(source)
    is_missing = any(isinstance(part, str | os.PathLike) and not os.path.exists(part) for part in parts)  # noqa: PTH110
    if values and not is_missing and not any(map(_chart, parts)):
        raise UsageError(
            "`values` are for a Helm chart, and the source has none: no folder with a Chart.yaml, and no .tgz file."
            " Name the chart, or leave `values` out."
        )
    return tuple(map(_values_text, _listed(values))) if values is not None else ()


def _chart(part: object) -> Path | None:
    return chart_of(Path(part)) if isinstance(part, str | os.PathLike) else None


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]


def _cached(path: Path, settings: Hashable, make: Callable[[], list[Object]]) -> list[Object]:
    if (digest := digest_of(path)) is None:
        return make()
    if (key := (digest, settings)) not in _rendered:
        _rendered[key] = orjson.dumps(make())
    objects: list[Object] = orjson.loads(_rendered[key])
    return objects


def _values_text(values: object) -> tuple[str, bytes]:
    if isinstance(values, str | os.PathLike):
        try:
            return str(values), Path(values).read_bytes()
        except OSError as error:
            raise UsageError(f"Cannot read the values in {Path(values).absolute()}: {error.strerror}.") from None
    if not isinstance(values, Mapping):
        raise UsageError(f"`values` must be a mapping, a file, or a list of those, not {values!r}.")
    try:
        plain = json.loads(json.dumps(values, default=_as_json, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise UsageError(f"`values` may hold only what JSON can: {error}.") from None
    return "`values`", yaml.safe_dump(plain, default_style='"').encode()  # unquoted, Helm would read "y" as true


def _as_json(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"{value!r} is a {type(value).__name__}")
