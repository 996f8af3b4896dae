"""The part of a failure message that says what changed, and under which faults."""

from collections import Counter

from unkind.checks.revocations import refused_since_revocation
from unkind.model.events import Change
from unkind.model.history import History
from unkind.model.objects import field_diff
from unkind.model.text import show

_MOST_FIELDS = 12
IDENTITY_FIELDS = (
    ".apiVersion",
    ".kind",
    ".metadata.uid",
    ".metadata.name",
    ".metadata.namespace",
    ".metadata.generation",
)


def explain(history: History, change: Change | None, role: str, moment: int) -> str:
    lines = []
    if change:
        lines.append(f"  {role}: {change.action} {change.reference} at {change.time:.3f}s")
        lines += [f"    {line}" for line in _diff_lines(history, change)]
    faults = [
        f"    {fault.name} on {fault.target}: {fault.detail} (fired {fired}x)"
        for fault, fired in history.faults_active_at(moment)
    ]
    refused = Counter(request.controller for request in refused_since_revocation(history) if request.seq <= moment)
    lines += [f"  {name} got 401 after its old token was revoked ({count}x)" for name, count in refused.items()]
    return "\n".join([*lines, "  faults then active:" + ("" if faults else " none"), *faults])


def _diff_lines(history: History, change: Change) -> list[str]:
    if change.action == "DELETED":
        return []
    before = history.previous(change)
    fields = field_diff(before.object if before else None, change.object)
    hides = change.resource == "secrets"
    lines = [
        f"{path}: changed"
        if hides
        else f"{path}: {show(old, 100)} -> {show(new, 100)}"
        if before
        else f"{path}: {show(new, 100)}"
        for path, old, new in fields
        if path not in IDENTITY_FIELDS
    ]
    more = len(lines) - _MOST_FIELDS
    return lines if more <= 0 else [*lines[:_MOST_FIELDS], f"... and {more} more fields"]
