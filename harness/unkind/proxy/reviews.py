"""A call to a webhook, as the request that it is about. Free of I/O."""

from collections.abc import Callable
from typing import Any

import orjson

from unkind.model.calls import Call
from unkind.model.objects import Object, labels_of

# A patch comes as an UPDATE, or as a CREATE if it makes the object. A CONNECT is authorized as a create.
_VERB_OF_OPERATION = {"CREATE": "create", "UPDATE": "update", "DELETE": "delete", "CONNECT": "create"}
REVIEWED_VERBS = frozenset(_VERB_OF_OPERATION.values())


class Review(Call):
    """Its `target` is the webhook's own path, which says nothing of the object."""

    @property
    def question(self) -> tuple[str, str, int]:
        return self.describe(), self.target, hash(self.body)


def read_review(target: str, body: bytes, resource_of: Callable[[str, str], str]) -> Review | None:
    """None if the body is no review. `resource_of` names the resource of a group's kind."""
    try:
        document = orjson.loads(body)
    except ValueError:
        return None
    match document:
        case {"kind": "AdmissionReview", "request": {"operation": str(), "resource": dict()} as request}:
            return _admission(target, request)
        case {"kind": "ConversionReview", "request": {"objects": [dict(), *_] as objects}}:
            return _conversion(target, objects, resource_of)
    return None


def _admission(target: str, request: Any) -> Review:
    verb, asked = _VERB_OF_OPERATION[request["operation"]], request.get("requestResource") or request["resource"]
    resource = ".".join(filter(None, [asked["resource"], asked.get("group")]))
    # Where a deletion's request has its options, the review has no object.
    content = request.get("options") if verb == "delete" else request.get("object")
    review = Review(
        target + ("&" if "?" in target else "?") + "dryRun=All" if request.get("dryRun") else target,
        verb,
        {"dryRun": "All"} if request.get("dryRun") else {},
        resource,
        request.get("subResource") or "",
        "" if resource == "namespaces" else request.get("namespace") or "",
        request.get("name") or "",
        orjson.dumps(content),
        content,
    )
    subject = request.get("object") or request.get("oldObject") or {}
    if "metadata" in subject and review.subresource in ("", "status"):  # a Binding or a Scale has labels of its own
        review.labels = labels_of(subject)
    return review


def _conversion(target: str, objects: list[Object], resource_of: Callable[[str, str], str]) -> Review:
    """The objects are all of one kind. A name, a namespace or a label counts if they all have it."""

    def shared(field: str) -> str:
        values = {obj["metadata"].get(field) or "" for obj in objects}
        return str(values.pop()) if len(values) == 1 else ""

    first = objects[0]
    resource = resource_of(first["apiVersion"].rpartition("/")[0], first["kind"])
    labels = {
        key: value for key, value in labels_of(first).items() if all(labels_of(o).get(key) == value for o in objects)
    }
    return Review(
        target, "convert", {}, resource, "", shared("namespace"), shared("name"), orjson.dumps(objects), objects, labels
    )
