"""The garbage collector learns of a new CRD only every 30 s, or when it starts. This tells when that matters."""

from unkind.model.events import Change
from unkind.model.objects import Object

_CRDS = "customresourcedefinitions.apiextensions.k8s.io"


class OwnerWatch:
    def __init__(self) -> None:
        self._new_resources: set[str] = set()
        self._owners: set[str] = set()
        self._deleted: set[str] = set()

    def needs_new_collector(self, change: Change, obj: Object) -> bool:
        """True when an object with dependents is deleted whose CRD is newer than the collector."""
        if change.resource == _CRDS and change.action == "ADDED":
            self._new_resources.add(change.name)
        if not self._new_resources:
            return False
        metadata = obj["metadata"]
        self._owners.update(owner["uid"] for owner in metadata.get("ownerReferences") or [])
        if change.resource in self._new_resources and (change.action == "DELETED" or "deletionTimestamp" in metadata):
            self._deleted.add(change.uid)
        if self._owners.isdisjoint(self._deleted):
            return False
        self._new_resources.clear()
        self._deleted.clear()
        return True
