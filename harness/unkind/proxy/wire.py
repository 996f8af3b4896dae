"""Reading and adjusting what passes through the proxy. Free of I/O."""

import re
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

import orjson

from unkind.model.calls import Call
from unkind.model.objects import Object

_BINARY_TYPES = re.compile(r"application/(?:vnd\.kubernetes\.protobuf|cbor(?:-seq)?)")
_PER_CONNECTION = {
    "connection",
    "keep-alive",
    "transfer-encoding",
    "te",
    "trailer",
    "upgrade",
    "content-length",
}
_NOT_FORWARDED = _PER_CONNECTION | {"host", "authorization", "expect", "proxy-authorization"}
_REASONS = {409: "Conflict", 410: "Expired", 422: "Invalid", 500: "InternalError", 504: "Timeout"}


def is_opaque(call: Call) -> bool:
    """Whether the answer is something other than API objects, and may never end."""
    return not call.resource or call.subresource in ("log", "proxy", "exec", "attach", "portforward")


def request_headers(headers: Iterable[tuple[str, str]], call: Call) -> list[tuple[str, str]]:
    forwarded = [(name, value) for name, value in headers if name.lower() not in _NOT_FORWARDED]
    if is_opaque(call):
        return forwarded
    # The proxy has to read the answer. Clients pick their decoder by Content-Type, and need no compression.
    return [
        (name, _BINARY_TYPES.sub("application/json", value) if name.lower() == "accept" else value)
        for name, value in forwarded
        if name.lower() != "accept-encoding"
    ]


def response_headers(headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers if name.lower() not in _PER_CONNECTION]


def with_parameters(call: Call, **changes: object) -> str:
    """The call's target with some query parameters replaced; None removes one."""
    query = {key: value for key, value in {**call.query, **changes}.items() if value is not None}
    return f"{call.target.partition('?')[0]}?{urlencode(query)}"


def status_object(code: int, message: str) -> Object:
    phrase = HTTPStatus(code).phrase if code in set(HTTPStatus) else "Unknown"
    return {
        "kind": "Status",
        "apiVersion": "v1",
        "metadata": {},
        "status": "Failure",
        "message": message,
        "reason": _REASONS.get(code, phrase.replace(" ", "")),
        "code": code,
    }


def gone(compacted: int) -> Object:
    return status_object(410, f"too old resource version (compacted at {compacted})")


def watch_line(action: str, obj: Object) -> bytes:
    return orjson.dumps({"type": action, "object": obj})


def parse_json(data: bytes) -> Any:
    try:
        return orjson.loads(data)
    except ValueError:
        return None
