"""Which replica leads, as its own writes to a Lease tell. Free of I/O."""

from collections.abc import Collection

from unkind.model.calls import LEASES
from unkind.model.events import ProcessEvent, Request
from unkind.model.history import History


def leader(history: History, cluster: str, replicas: Collection[str]) -> str | None:
    """The last to take or renew a Lease, unless it has since given that up, ended or been started anew."""
    writes = (r for r in reversed(history.of(Request)) if r.resource == LEASES and r.controller in replicas)
    last = next((r for r in writes if r.cluster == cluster and r.committed and isinstance(r.body, dict)), None)
    if last is None or (last.body.get("spec") or {}).get("holderIdentity", "unchanged") in ("", None):
        return None
    since = (
        event for event in history.of(ProcessEvent) if event.controller == last.controller and event.time > last.started
    )
    return last.controller if all(event.state in ("frozen", "thawed") for event in since) else None
