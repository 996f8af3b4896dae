"""A request's body as a JSON value, whichever of Kubernetes' encodings it came in."""

from typing import Any

import orjson

from unkind.model.errors import UsageError
from unkind.proxy import cbor, protobuf
from unkind.system.yamlfile import parse_documents


def read(body: bytes, content_type: str, kubernetes: str) -> Any:
    """None if the body is empty or cannot be read. `kubernetes` is the cluster's version, such as 1.34.3."""
    try:
        value = _decode(body, content_type.partition(";")[0].strip().lower(), kubernetes)
        orjson.dumps([value])  # the history could not hold what is nested too deep for this
    except (ValueError, UsageError, RecursionError, orjson.JSONEncodeError):
        return None
    return value


def _decode(body: bytes, media_type: str, kubernetes: str) -> Any:
    if body.startswith(protobuf.MAGIC):
        return protobuf.decode(body, kubernetes)
    if media_type.endswith("cbor"):
        return cbor.decode(body)
    try:
        return orjson.loads(body)  # also what most clients send as the YAML of an apply
    except ValueError:
        if not media_type.endswith("yaml"):
            raise
    documents = parse_documents(body.decode(), "body", allow_duplicates=True)
    return orjson.loads(orjson.dumps(documents[0])) if documents else None
