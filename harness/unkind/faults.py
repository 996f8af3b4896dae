"""The faults. Pass one to the `inject` method of its target.

Every fault takes `when`, a request pattern that must be seen before it takes effect, and `for_`, a duration
after which it heals itself, counted from when it first fired.
"""

import json
from collections.abc import Mapping
from typing import Any, TypedDict, Unpack

from unkind.model.calls import HeadFields, Match, MatchFields
from unkind.model.errors import UsageError, suggest
from unkind.model.fault import Fault, Level
from unkind.model.units import Duration, seconds

__all__ = [
    "bandwidth",
    "crash_after",
    "delay_request",
    "delay_watch",
    "expire_watch",
    "fail_request",
    "freeze",
    "hold_request",
    "hold_watch",
    "kill",
    "latency",
    "lose_response",
    "partition",
    "reset",
    "silence_watch",
    "stale_list",
    "stall",
]


class _Timing(TypedDict, total=False):
    when: MatchFields
    for_: Duration


class _Options(_Timing, MatchFields, total=False):
    pass


class _OptionsButBody(_Timing, HeadFields, total=False):
    pass


def latency(delay: Duration, *, jitter: Duration = 0, reconnect: bool = False, **options: Unpack[_Timing]) -> Fault:
    """Delay every reply, TLS handshakes too. `reconnect` also cuts the connections that are open."""
    return _fault("latency", Level.TCP, options, delay=seconds(delay), jitter=seconds(jitter), reconnect=reconnect)


def bandwidth(rate: int, *, reconnect: bool = False, **options: Unpack[_Timing]) -> Fault:
    """Limit replies to `rate` kilobytes a second on each connection."""
    if type(rate) is not int or rate < 1:
        raise UsageError(f"'rate' is a whole number of kB/s from 1 up, not {rate!r}. For none, use stall.")
    return _fault("bandwidth", Level.TCP, options, rate=rate, reconnect=reconnect)


def stall(*, reconnect: bool = False, **options: Unpack[_Timing]) -> Fault:
    """Stop all bytes both ways, and deliver them on healing."""
    return _fault("stall", Level.TCP, options, reconnect=reconnect)


def partition(**options: Unpack[_Timing]) -> Fault:
    """Discard all bytes both ways. Healing closes the connections that lived through it."""
    return _fault("partition", Level.TCP, options)


def reset(**options: Unpack[_Timing]) -> Fault:
    """Cut the open connections, and answer each new one with a TCP reset."""
    return _fault("reset", Level.TCP, options)


def hold_request(**options: Unpack[_Options]) -> Fault:
    """Keep requests from the apiserver until they are released or dropped, or the fault is healed."""
    return _fault("hold-request", Level.REQUEST, options)


def delay_request(delay: Duration, **options: Unpack[_Options]) -> Fault:
    """Forward requests late."""
    return _fault("delay-request", Level.REQUEST, options, delay=seconds(delay))


def fail_request(
    status: int = 500,
    *,
    headers: Mapping[str, str | int] | None = None,
    body: str | Mapping[str, Any] | None = None,
    request_body: str | None = None,
    **options: Unpack[_OptionsButBody],
) -> Fault:
    """Answer requests without forwarding them, with a Status object unless `body` is given.

    As `body` is the answer's, the pattern for the request's body is called `request_body` here.
    """
    if not isinstance(headers, Mapping | None):
        raise UsageError(f"'headers' maps names to values, as in {{'Retry-After': 3}}, not {headers!r}.")
    headers = {str(name): str(value) for name, value in (headers or {}).items()}
    if body is not None and "content-type" not in map(str.lower, map(str, headers)):
        headers["Content-Type"] = "text/plain" if isinstance(body, str) else "application/json"
    text = body if isinstance(body, str | None) else json.dumps(body)
    pattern = {**options, "body": request_body}
    return _fault("fail-request", Level.REQUEST, pattern, status=_status(status), headers=headers, body=text)


def lose_response(status: int | None = None, **options: Unpack[_Options]) -> Fault:
    """Let a request succeed, then drop the connection, or answer `status`. Once, unless `times` is given."""
    options.setdefault("times", 1)
    return _fault("lose-response", Level.REQUEST, options, status=None if status is None else _status(status))


def crash_after(**options: Unpack[_Options]) -> Fault:
    """Let a request succeed, SIGKILL the controller before the reply, and start it again. Once by default."""
    options.setdefault("times", 1)
    return _fault("crash-after", Level.REQUEST, options)


def hold_watch(*, expire: bool = False, **options: Unpack[_Options]) -> Fault:
    """Keep watch events back, on new connections too. Healing delivers them, or with `expire` ends in 410."""
    return _fault("hold-watch", Level.WATCH, options, expire=expire)


def delay_watch(delay: Duration, **options: Unpack[_Options]) -> Fault:
    """Deliver watch events late, in order."""
    return _fault("delay-watch", Level.WATCH, options, delay=seconds(delay))


def silence_watch(**options: Unpack[_Options]) -> Fault:
    """Make the watches that are open say nothing, not even that they ended. New ones work."""
    return _fault("silence-watch", Level.WATCH, options)


def expire_watch(**options: Unpack[_Options]) -> Fault:
    """End watches with 410 Gone, as a compaction does: older resourceVersions stay expired for good."""
    options.setdefault("times", 1)
    return _fault("expire-watch", Level.WATCH, options)


def stale_list(**options: Unpack[_Options]) -> Fault:
    """Answer lists that allow stale data with the state at the moment of injection."""
    return _fault("stale-list", Level.WATCH, options)


def kill(**options: Unpack[_Timing]) -> Fault:
    """SIGKILL the target. Healing starts it again."""
    return _fault("kill", Level.PROCESS, options)


def freeze(**options: Unpack[_Timing]) -> Fault:
    """Suspend the target. Healing lets it go on."""
    return _fault("freeze", Level.PROCESS, options)


def _status(status: int) -> int:
    if type(status) is not int or not 400 <= status <= 599:
        raise UsageError(f"'status' is an HTTP error code from 400 to 599, not {status!r}.")
    return status


def _fault(kind: str, level: Level, options: Mapping[str, Any], **settings: Any) -> Fault:
    pattern = dict(options)
    when, duration = pattern.pop("when", None), pattern.pop("for_", None)
    for key in pattern:
        if key not in _Options.__annotations__:
            raise UsageError(f"{kind} has no '{key}'. {suggest(key, [*_Options.__annotations__, *settings])}")
        if level in (Level.TCP, Level.PROCESS):
            raise UsageError(f"{kind} does not look at requests, so it cannot match on '{key}'. Use 'when'.")
    if not isinstance(when, Mapping | None):
        raise UsageError(f"'when' is a request pattern such as {{'verb': 'patch'}}, not {when!r}.")
    match, trigger = Match.of(pattern), None if when is None else Match.of(when)
    if trigger and trigger.times:
        raise UsageError("'when' sets a fault off once, so it takes no 'times'. Use 'nth' to pick the request.")
    verb = "list" if kind == "stale-list" else "watch"
    if level is Level.WATCH and (match.subresource or verb not in (match.verb or [verb])):
        raise UsageError(f"{kind} acts on {verb} requests alone. To set it off by another request, use 'when'.")
    if kind == "stale-list" and match.body is not None:
        raise UsageError("A list has no body, so stale-list cannot match on one. To set it off by a write, use 'when'.")
    return Fault(kind, level, settings, match, trigger, None if duration is None else seconds(duration))
