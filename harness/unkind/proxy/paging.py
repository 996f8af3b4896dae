"""The apiserver's continue tokens. An aggregated API may have its own, which stay opaque. Free of I/O."""

import base64

import orjson

from unkind.model.objects import Object

LATEST = -1  # in place of a revision: the list goes on from whatever is stored now


def revision_in(token: str) -> int | None:
    return fields["rv"] if (fields := _read(token)) else None


def at_latest(token: str) -> str | None:
    """The token that the apiserver offers in place of an expired one."""
    if not (fields := _read(token)):
        return None
    return base64.urlsafe_b64encode(orjson.dumps(fields | {"rv": LATEST})).decode().rstrip("=")


def _read(token: str) -> Object | None:
    try:
        fields = orjson.loads(base64.urlsafe_b64decode(token + "=="))
    except ValueError:
        return None
    is_known = isinstance(fields, dict) and fields.get("v") == "meta.k8s.io/v1" and type(fields.get("rv")) is int
    return fields if is_known else None
