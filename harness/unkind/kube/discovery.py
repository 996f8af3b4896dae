"""The resources that a cluster serves, under every name that kubectl accepts."""

import itertools
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import quote

from unkind.kube.connection import Connection
from unkind.model.errors import UsageError, suggest
from unkind.model.objects import Object

_AGGREGATED = {
    "Accept": ",".join(
        f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")
    )
}
# With the groups that have no dot, which no CRD may use, these are served by the apiserver itself.
_BUILT_IN_GROUPS = frozenset(
    f"{prefix}.k8s.io"
    for prefixes in (
        ("admissionregistration", "apiextensions", "apiregistration", "authentication", "authorization"),
        ("certificates", "coordination", "discovery", "events", "flowcontrol.apiserver", "networking"),
        ("node", "rbac.authorization", "resource", "scheduling", "storage"),
    )
    for prefix in prefixes
)


def is_built_in(group: str) -> bool:
    """Such a group keeps its versions, and it wins any name that a custom resource shares with it."""
    return "." not in group or group in _BUILT_IN_GROUPS


class UnknownResource(UsageError):
    """The cluster does not serve it, or not yet."""


@dataclass(frozen=True)
class Resource:
    group: str
    version: str
    plural: str
    kind: str
    namespaced: bool
    aliases: tuple[str, ...]
    verbs: frozenset[str]
    subresources: frozenset[str]
    taken: frozenset[str] = frozenset()  # spellings that mean another resource

    @cached_property
    def name(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @cached_property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @cached_property
    def versioned_name(self) -> str:
        return f"{self.plural}.{self.version}.{self.group}"

    @cached_property
    def spellings(self) -> frozenset[str]:
        labels = self.group.split(".") if self.group else []
        suffixes = ["", *("." + ".".join(labels[:end]) for end in range(1, len(labels) + 1))]
        return (self._spelled(suffixes) - self.taken) | self.versioned_spellings

    @cached_property
    def versioned_spellings(self) -> frozenset[str]:
        return self._spelled([f".{self.version}.{self.group}"]) - self.taken

    def _spelled(self, suffixes: list[str]) -> frozenset[str]:
        words = filter(None, [self.plural, self.kind.lower(), *self.aliases])
        return frozenset(word + suffix for word in words for suffix in suffixes)

    def path(self, namespace: str | None = None, name: str | None = None, subresource: str | None = None) -> str:
        scope = ["namespaces", namespace] if self.namespaced and namespace not in (None, "", "*") else []
        parts = [quote(part, safe=":") for part in [*scope, self.plural, name, subresource] if part]
        return "/".join(["/apis" if self.group else "/api", self.api_version, *parts])


class Discovery:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._all: list[Resource] = []
        self.preferred: dict[str, Resource] = {}
        self._documents: list[Object] = []
        self._once_served: dict[str, Resource] = {}
        self._tickets, self._newest, self._lock = itertools.count(), 0, threading.Lock()
        self.refresh()

    def refresh(self) -> None:
        ticket = next(self._tickets)
        documents = [self._connection.request("GET", root, headers=_AGGREGATED) for root in ("/api", "/apis")]
        with self._lock:
            if ticket < self._newest:  # another thread asked later, and was answered sooner
                return
            self._newest = ticket
            if documents != self._documents:
                found = _with_names_shared_out([each for document in documents for each in _resources(document)])
                preferred: dict[str, Resource] = {}
                for resource in found:
                    preferred.setdefault(resource.name, resource)
                self._documents, self._all, self.preferred = documents, found, preferred
                self._once_served |= preferred

    def versions(self, name: str) -> list[Resource]:
        """The preferred one first."""
        return [resource for resource in self._all if resource.name == name]

    def spellings_of(self, name: str) -> frozenset[str]:
        """Also for a resource that is served no longer, or not yet."""
        if resource := self.preferred.get(name):
            return resource.spellings
        former = self._once_served.get(name)
        words = former.spellings if former else [name.partition(".")[0]]
        return frozenset([name, *(word for word in words if not self.find(word))])

    def find(self, spelling: str) -> Resource | None:
        """As of the last refresh."""
        return next((resource for resource in self._all if spelling.lower() in resource.spellings), None)

    def current(self, spelling: str) -> Resource:
        """Like `named`, but never out of date: anyone may have changed a CRD since the last refresh."""
        if (known := self.find(spelling)) and not is_built_in(known.group):
            self.refresh()
        return self.named(spelling)

    def named(self, spelling: str) -> Resource:
        for _ in self._now_and_refreshed():
            if resource := self.find(spelling):
                return resource
        words = [word for resource in self._all for word in (resource.plural, resource.kind.lower())]
        hint = suggest(spelling.lower(), words, list_all=False)
        raise UnknownResource(f"The cluster serves no resource '{spelling}'. {hint}If it is custom, apply its CRD.")

    def of_kind(self, api_version: str, kind: str) -> Resource:
        for _ in self._now_and_refreshed():
            for resource in self._all:
                if (resource.api_version, resource.kind) == (api_version, kind):
                    return resource
        if others := [resource.api_version for resource in self._all if resource.kind == kind]:
            raise UnknownResource(f"The cluster serves {kind} as {' or '.join(others)}, not as {api_version}.")
        hint = suggest(kind, [resource.kind for resource in self._all], list_all=False)
        raise UnknownResource(f"The cluster serves no {kind} in {api_version}. {hint}If it is custom, apply its CRD.")

    def _now_and_refreshed(self) -> Iterator[None]:
        yield
        self.refresh()
        yield


def _with_names_shared_out(resources: list[Resource]) -> list[Resource]:
    """A full name means its own resource. Any other goes to the first: the server lists them by preference."""
    owners = {resource.name: resource.name for resource in resources}
    return [
        replace(each, taken=frozenset(s for s in each.spellings if owners.setdefault(s, each.name) != each.name))
        for each in resources
    ]


def _resources(document: Object) -> Iterator[Resource]:
    for group in document.get("items", []):
        for version in group.get("versions", []):
            for entry in version.get("resources", []):
                if kind := (entry.get("responseKind") or {}).get("kind"):
                    yield Resource(
                        group=group["metadata"].get("name", ""),
                        version=version["version"],
                        plural=entry["resource"],
                        kind=kind,
                        namespaced=entry["scope"] == "Namespaced",
                        aliases=(entry.get("singularResource", ""), *entry.get("shortNames", [])),
                        verbs=frozenset(entry.get("verbs") or []),
                        subresources=frozenset(sub["subresource"] for sub in entry.get("subresources", [])),
                    )
