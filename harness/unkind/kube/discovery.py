"""The resources that a cluster serves, under every name that kubectl accepts."""

from collections.abc import Iterator
from dataclasses import dataclass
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

    @cached_property
    def name(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @cached_property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @cached_property
    def spellings(self) -> frozenset[str]:
        labels = self.group.split(".") if self.group else []
        groups = [".".join(labels[:end]) for end in range(1, len(labels) + 1)]
        suffixes = ["", f".{self.version}.{self.group}", *(f".{group}" for group in groups)]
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
        self.refresh()

    def refresh(self) -> None:
        documents = [self._connection.request("GET", root, headers=_AGGREGATED) for root in ("/api", "/apis")]
        found = [resource for document in documents for resource in _resources(document)]
        preferred: dict[str, Resource] = {}
        for resource in found:  # the server lists groups and versions in order of preference
            preferred.setdefault(resource.name, resource)
        self._all, self.preferred = found, preferred

    def named(self, spelling: str) -> Resource:
        for _ in self._now_and_refreshed():
            for resource in self._all:
                if spelling.lower() in resource.spellings:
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
