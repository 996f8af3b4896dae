"""A request's body as a JSON value, whichever of Kubernetes' encodings it came in."""

from typing import Any

import orjson

from unkind.model.errors import UsageError
from unkind.proxy import wire
from unkind.system.yamlfile import parse_documents


def read(body: bytes, content_type: str, kubernetes: str) -> Any:
    """None if the body is empty or cannot be read. `kubernetes` is the cluster's version, such as 1.34.3."""
    if body.startswith(b"k8s\0"):
        return {"metadata": wire.metadata_of(body)}
    value = wire.parse_json(body)
    if value is None and content_type.partition(";")[0].strip().lower().endswith("yaml"):
        return _from_yaml(body)
    return value


def _from_yaml(body: bytes) -> Any:
    try:
        documents = parse_documents(body.decode(), "body", allow_duplicates=True)
    except (UsageError, UnicodeDecodeError):
        return None
    return orjson.loads(orjson.dumps(documents[0])) if documents else None
