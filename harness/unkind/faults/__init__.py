"""The faults. Pass one to the `inject` method of its target.

Every fault takes `when`, a request pattern that must be seen before it takes effect, and `for_`, a duration
after which it heals itself, counted from when it first fired.
"""

from collections.abc import Mapping
from typing import Any, TypedDict, Unpack

from unkind.faults import process, request, tcp, watch
from unkind.faults.fault import Fault
from unkind.model.calls import NO_STATUS_YET, HeadFields, MatchFields
from unkind.model.errors import UsageError, suggest
from unkind.model.units import Duration

__all__ = [
    "bandwidth",
    "crash_after",
    "delay_request",
    "delay_watch",
    "expire_list",
    "expire_watch",
    "fail_request",
    "freeze",
    "hold_request",
    "hold_watch",
    "kill",
    "late_write",
    "latency",
    "lose_response",
    "partition",
    "refuse",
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
    return _fault(tcp.Latency, options, delay=delay, jitter=jitter, reconnect=bool(reconnect))


def bandwidth(rate: int, *, reconnect: bool = False, **options: Unpack[_Timing]) -> Fault:
    """Limit replies to `rate` kilobytes a second on each connection."""
    return _fault(tcp.Bandwidth, options, rate=rate, reconnect=bool(reconnect))


def stall(*, reconnect: bool = False, **options: Unpack[_Timing]) -> Fault:
    """Stop all bytes both ways, and deliver them on healing."""
    return _fault(tcp.Stall, options, reconnect=bool(reconnect))


def partition(**options: Unpack[_Timing]) -> Fault:
    """Discard all bytes both ways. Healing closes the connections that lived through it."""
    return _fault(tcp.Partition, options)


def reset(**options: Unpack[_Timing]) -> Fault:
    """Cut the open connections, and answer each new one with a TCP reset."""
    return _fault(tcp.Reset, options)


def refuse(**options: Unpack[_Timing]) -> Fault:
    """Cut the open connections, and refuse new ones, as a port does that nothing listens on."""
    return _fault(tcp.Refuse, options)


def hold_request(**options: Unpack[_Options]) -> Fault:
    """Keep requests from the apiserver until they are released or dropped, or the fault is healed."""
    return _fault(request.HoldRequest, options)


def delay_request(delay: Duration, **options: Unpack[_Options]) -> Fault:
    """Forward requests late."""
    return _fault(request.DelayRequest, options, delay=delay)


def fail_request(
    status: int = 500,
    *,
    headers: Mapping[str, str | int] | None = None,
    body: str | Mapping[str, Any] | None = None,
    request_body: str | None = None,
    **options: Unpack[_OptionsButBody],
) -> Fault:
    """Answer requests without forwarding them, as a real apiserver would unless `headers` or `body` say otherwise.

    As `body` is the answer's, the pattern for the request's body is called `request_body` here.
    """
    pattern = {**options, "body": request_body}
    return _fault(request.FailRequest, pattern, status=status, headers=headers, body=body)


def lose_response(status: int | None = None, **options: Unpack[_Options]) -> Fault:
    """Let a request succeed, then hang up on it, or answer `status`. Once, unless `times` is given."""
    return _fault(request.LoseResponse, options, status=status)


def crash_after(**options: Unpack[_Options]) -> Fault:
    """Let a request succeed, SIGKILL the controller before the reply, and start it again. Once by default."""
    return _fault(request.CrashAfter, options)


def late_write(delay: Duration, **options: Unpack[_Options]) -> Fault:
    """Keep a write back, SIGKILL and restart its sender, and let it land `delay` after a successor's first write."""
    return _fault(request.LateWrite, options, delay=delay)


def hold_watch(*, expire: bool = False, **options: Unpack[_Options]) -> Fault:
    """Keep watch events back, on new connections too. Healing delivers them, or with `expire` ends in 410."""
    return _fault(watch.HoldWatch, options, expire=bool(expire))


def delay_watch(delay: Duration, **options: Unpack[_Options]) -> Fault:
    """Deliver watch events late, in order."""
    return _fault(watch.DelayWatch, options, delay=delay)


def silence_watch(**options: Unpack[_Options]) -> Fault:
    """Make the watches that are open say nothing, not even that they ended. New ones work."""
    return _fault(watch.SilenceWatch, options)


def expire_watch(**options: Unpack[_Options]) -> Fault:
    """End watches with 410 Gone, as a compaction does: older resourceVersions and continue tokens stay expired."""
    return _fault(watch.ExpireWatch, options)


def expire_list(**options: Unpack[_Options]) -> Fault:
    """Answer the next continue token with 410, and with the token that the apiserver offers in its place."""
    return _fault(watch.ExpireList, options)


def stale_list(**options: Unpack[_Options]) -> Fault:
    """Answer lists that allow stale data with the state at the moment of injection."""
    return _fault(watch.StaleList, options)


def kill(**options: Unpack[_Timing]) -> Fault:
    """SIGKILL the target. Healing starts it again."""
    return _fault(process.Kill, options)


def freeze(**options: Unpack[_Timing]) -> Fault:
    """Suspend the target. Healing lets it go on."""
    return _fault(process.Freeze, options)


def _fault(kind: type[Fault], options: Mapping[str, Any], **settings: Any) -> Fault:
    match = dict(options)
    timing = {"when": match.pop("when", None), "for": match.pop("for_", None)}
    if "status" in match:
        raise UsageError(NO_STATUS_YET)
    for key in match.keys() - _Options.__annotations__:
        raise UsageError(f"{kind.kind} has no '{key}'. {suggest(key, [*_Options.__annotations__, *settings])}")
    if not isinstance(timing["when"], Mapping | None):
        raise UsageError(f"'when' is a request pattern such as {{'verb': 'patch'}}, not {timing['when']!r}.")
    return kind.of({**settings, **timing, "match": match})
