"""The garbage collector learns of a new CRD only every 30 s, or when it starts. This tells when that matters."""

from unkind.model.events import Change
from unkind.model.objects import Object

_CRDS = "customresourcedefinitions.apiextensions.k8s.io"


class OwnerWatch:
    def __init__(self) -> None:
        self._new_resources: set[str] = set()
        self._owners: set[str] = set()
        self._unknown: set[str] = set()  # objects of the new resources, and their owners
        self._deleted: set[str] = set()

    def needs_new_collector(self, change: Change, obj: Object) -> bool:
        """True when an owner is deleted, and its CRD or that of a dependent is newer than the collector."""
        if change.resource == _CRDS and change.action == "ADDED":
            self._new_resources.add(change.name)
        if not self._new_resources:
            return False
        metadata = obj["metadata"]
        owners = {owner["uid"] for owner in metadata.get("ownerReferences") or []}
        self._owners |= owners
        if change.resource in self._new_resources:
            self._unknown |= {change.uid, *owners}
        if change.action == "DELETED" or "deletionTimestamp" in metadata:
            self._deleted.add(change.uid)
        if not {change.uid, *owners} & self._deleted & self._owners & self._unknown:
            return False
        self._new_resources.clear()
        self._unknown.clear()
        self._deleted.clear()
        return True
