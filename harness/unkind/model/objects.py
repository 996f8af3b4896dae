"""Kubernetes objects as plain dicts: selecting, comparing and sizing them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from unkind.model.errors import UsageError
from unkind.model.units import quantity

Object = dict[str, Any]

_KEY = r"[A-Za-z0-9][-A-Za-z0-9_./]*"
_EXISTS = re.compile(rf"(!?)\s*({_KEY})")
_EQUALS = re.compile(rf"({_KEY})\s*(==|!=|=)\s*([-A-Za-z0-9_.]*)")
_IN_SET = re.compile(rf"({_KEY})\s+(in|notin)\s*\(([-A-Za-z0-9_.,\s]*)\)")
_BOOKKEEPING = {".metadata.resourceVersion", ".metadata.managedFields"}


@dataclass(frozen=True)
class Requirement:
    key: str
    values: frozenset[str] | None  # None: any value
    negated: bool

    def matches(self, labels: Mapping[str, str]) -> bool:
        present = self.key in labels and (self.values is None or labels[self.key] in self.values)
        return present != self.negated


@dataclass(frozen=True)
class Selector:
    """A label selector in kubectl's syntax."""

    requirements: frozenset[Requirement]

    @classmethod
    def parse(cls, text: str | None) -> "Selector":
        if text is not None and not isinstance(text, str):
            raise UsageError(f"A selector is text such as 'app=web', not {text!r}.")
        terms = re.split(r",(?![^(]*\))", text) if text and text.strip() else []
        return cls(frozenset(_requirement(term.strip()) for term in terms))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)


def _requirement(term: str) -> Requirement:
    if found := _EXISTS.fullmatch(term):
        return Requirement(found[2], None, bool(found[1]))
    if found := _EQUALS.fullmatch(term) or _IN_SET.fullmatch(term):
        values = frozenset(value.strip() for value in found[3].split(","))
        return Requirement(found[1], values, found[2] in ("!=", "notin"))
    raise UsageError(f"{term!r} is not a label selector. Write it as in 'app=web,tier in (a,b),!canary'.")


def split_reference(reference: str) -> tuple[str, str | None]:
    """A reference such as "pod/web-0" names one object, and one such as "pods" names all of them."""
    parts = reference.split("/") if isinstance(reference, str) else []
    if len(parts) not in (1, 2) or not all(parts):
        raise UsageError(f"{reference!r} is neither a resource such as 'pods' nor an object such as 'pod/web-0'.")
    return parts[0], parts[1] if len(parts) == 2 else None


def labels_of(obj: Object) -> dict[str, str]:
    return obj.get("metadata", {}).get("labels") or {}


def matches_fields(obj: Object, selector: str) -> bool:
    """A field selector, such as "spec.nodeName!=,status.phase=Running"."""
    for path, operator, wanted in re.findall(r"([^,=!]+)(!=|==?)([^,]*)", selector):
        value: Any = obj
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        shown = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
        if (shown == wanted or (value is None and wanted == "false")) == (operator == "!="):
            return False
    return True


def revision_of(obj: Object) -> int:
    """The resourceVersion as etcd's revision, which orders the changes of one cluster; 0 if it is not one."""
    version = str((obj.get("metadata") or {}).get("resourceVersion", ""))
    return int(version) if version.isdecimal() else 0


def field_diff(old: Any, new: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """(path, old value, new value) for each field that differs; None stands for absent."""
    if old == new or path in _BOOKKEEPING:
        return
    if isinstance(old, dict | None) and isinstance(new, dict | None) and (old or new):
        old, new = old or {}, new or {}
        for key in {**old, **new}:
            yield from field_diff(old.get(key), new.get(key), path + "." + key.replace(".", "\\."))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            yield from field_diff(before, after, f"{path}[{index}]")
    else:
        yield path, old, new


def pod_requests(pod: Object) -> dict[str, Fraction]:
    """What a pod's spec asks of its node, by resource, counting init containers, sidecars and overhead."""
    spec = pod["spec"]
    running: dict[str, Fraction] = defaultdict(Fraction)
    peak: dict[str, Fraction] = defaultdict(Fraction)
    for container in spec.get("initContainers", []):
        for resource, amount in _requests(container).items():
            peak[resource] = max(peak[resource], running[resource] + amount)
            if container.get("restartPolicy") == "Always":
                running[resource] += amount
    for container in spec.get("containers", []):
        for resource, amount in _requests(container).items():
            running[resource] += amount
    total = {resource: max(amount, peak[resource]) for resource, amount in running.items()} | _requests(spec)
    for resource, text in spec.get("overhead", {}).items():
        total[resource] = total.get(resource, 0) + quantity(text)
    return total


def _requests(holder: Object) -> dict[str, Fraction]:
    requests = holder.get("resources", {}).get("requests", {})
    return {resource: quantity(text) for resource, text in requests.items()}
