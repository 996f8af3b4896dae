"""Reading and adjusting what passes through the proxy. Free of I/O."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

import orjson

from unkind.model.calls import Call
from unkind.model.objects import Object

_BINARY_TYPES = re.compile(r"application/(?:vnd\.kubernetes\.protobuf|cbor(?:-seq)?)")
_ONE_METADATA = re.compile(r"\bas=PartialObjectMetadata\b")
_INITIAL_EVENTS_END = "k8s.io/initial-events-end"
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


def asking_for_list(headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """A watch's headers, for the list of the same objects."""
    return [(name, _ONE_METADATA.sub(r"\g<0>List", v) if name.lower() == "accept" else v) for name, v in headers]


def response_headers(headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers if name.lower() not in _PER_CONNECTION]


def with_parameters(call: Call, **changes: object) -> str:
    """The call's target with some query parameters replaced; None removes one."""
    query = {key: value for key, value in {**call.query, **changes}.items() if value is not None}
    return f"{call.target.partition('?')[0]}?{urlencode(query)}"


def subject_of(obj: Object) -> Object:
    """The object that a watch event is about. A table has it in its one row, unless the client asked for none."""
    if obj.get("kind") == "Table" and str(obj.get("apiVersion")).startswith("meta.k8s.io/") and obj.get("rows"):
        return obj["rows"][0].get("object") or obj
    return obj


def ends_listing(bookmark: Object) -> bool:
    return _INITIAL_EVENTS_END in ((subject_of(bookmark).get("metadata") or {}).get("annotations") or {})


def watch_line(action: str, obj: Object) -> bytes:
    return orjson.dumps({"type": action, "object": obj})


def parse_json(data: bytes) -> Any:
    try:
        return orjson.loads(data)
    except ValueError:
        return None
