"""What the history says of revoked tokens."""

from collections.abc import Collection

from unkind.model.events import Request, Step
from unkind.model.history import History


def revocation(controller: str, cluster: str) -> Step:
    return Step(text=f"revoke the old tokens of {controller} on {cluster}", mark=_mark(controller, cluster))


def refused_since_revocation(history: History, controllers: Collection[str] | None = None) -> list[Request]:
    """The requests that the apiserver answered with 401 after a token of their sender was revoked."""
    first = {step.mark: step.seq for step in reversed(history.of(Step)) if step.mark.startswith("revoked ")}
    return [
        request
        for request in (history.of(Request) if first else ())
        if request.upstream_status == 401
        and request.seq > first.get(_mark(request.controller, request.cluster), request.seq)
        and (controllers is None or request.controller in controllers)
    ]


def _mark(controller: str, cluster: str) -> str:
    return f"revoked {controller}/{cluster}"
