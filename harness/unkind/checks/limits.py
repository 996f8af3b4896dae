"""Limits on how many objects a run makes and deletes, and on how many requests its controllers send."""

import math
from dataclasses import dataclass

from unkind.checks.quiet import requests_since
from unkind.checks.replay import Query
from unkind.model.errors import UsageError
from unkind.model.events import Change, Recording
from unkind.model.history import History
from unkind.model.objects import revision_of
from unkind.model.units import format_seconds


def verify_limit(name: str, limit: object) -> None:
    if type(limit) is not int or limit < 0:
        raise UsageError(f"'{name}' is a whole number from 0 up, not {limit!r}.")


@dataclass(frozen=True)
class Tally:
    query: Query
    max_created: int | None
    max_deleted: int | None
    min_created: int | None = None

    def __post_init__(self) -> None:
        limits = {name: getattr(self, name) for name in ("max_created", "max_deleted", "min_created")}
        if self.max_created is None and self.max_deleted is None and not self.min_created:
            raise UsageError("tally needs 'max_created' or 'max_deleted', or a 'min_created' from 1 up. Add one.")
        for name, limit in limits.items():
            if limit is not None:
                verify_limit(name, limit)

    def excess(self, changes: list[Change]) -> str:
        if len(created := _names(changes, "ADDED")) < (self.min_created or 0):
            return f"ADDED {created}, of at least {self.min_created}"
        limits = {"ADDED": self.max_created, "DELETED": self.max_deleted}
        return "; ".join(
            f"{action} {names}, of at most {most}"
            for action, most in limits.items()
            if most is not None and len(names := _names(changes, action)) > most
        )

    def doubt(self, history: History, changes: list[Change]) -> str:
        """Why it proves nothing that there is no excess."""
        if not changes and self.max_created != 0:
            return (
                f"saw no object, so it proves nothing: there never was any of {self.query.describe()}. "
                "Check the resource and namespace, or set allow_empty (allowEmpty in a scenario)."
            )
        began = min((r.revision for r in history.of(Recording) if r.cluster == self.query.cluster), default=0)
        unseen = [c.name for c in changes if c.listed and c.action == "ADDED" and revision_of(c.object) > began]
        if self.max_created is not None and len(unseen) + len(_names(changes, "ADDED")) > self.max_created:
            return (
                f"cannot tell whether the run created {unseen}: they were written before their resource was recorded. "
                f"Call changes('{self.query.resources[0]}') at the start of the test."
            )
        return ""


def born_orphans(history: History) -> set[tuple[str, str]]:
    """The cluster and UID of each object whose owners had all been deleted before it was created.

    Any controller with a cache may make one, and removing it is what the garbage collector is for.
    """
    changes = history.of(Change)
    ends = {(change.cluster, change.uid): change.revision for change in changes if change.action == "DELETED"}
    return {
        (birth.cluster, birth.uid)
        for birth in changes
        if birth.action == "ADDED" and not birth.listed
        if (owners := birth.object["metadata"].get("ownerReferences"))
        and all(ends.get((birth.cluster, owner["uid"]), math.inf) < birth.revision for owner in owners)
    }


def _names(changes: list[Change], action: str) -> list[str]:
    return [change.name for change in changes if change.action == action and not change.listed]


def excess_requests(history: History, began: float, length: float, most: int) -> str:
    if len(sent := requests_since(history, began)) <= most:
        return ""
    return f"{len(sent)} requests in {format_seconds(length)}, such as {sent[-1].verb} {sent[-1].path}"
