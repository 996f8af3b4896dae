"""The refusals of a real apiserver, for the proxy to give in its place. Free of I/O."""

import base64
import random
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from unkind.model.calls import Call
from unkind.model.objects import Object
from unkind.proxy import paging, wire
from unkind.proxy.hooks import Reply

_REASONS = {
    400: "BadRequest",
    401: "Unauthorized",
    403: "Forbidden",
    404: "NotFound",
    405: "MethodNotAllowed",
    406: "NotAcceptable",
    409: "Conflict",
    410: "Expired",
    413: "RequestEntityTooLarge",
    415: "UnsupportedMediaType",
    422: "Invalid",
    429: "TooManyRequests",
    500: "InternalError",
    503: "ServiceUnavailable",
    504: "Timeout",
}
_MODIFIED = "the object has been modified; please apply your changes to the latest version and try again"
_OLD_TOKEN = (
    "The provided continue parameter is too old to display a consistent list result. "
    "You can start a new list without the continue parameter"
)
_NEW_TOKEN = (
    ", or use the continue token in this response to retrieve the remainder of the results. Continuing with the "
    "provided token results in an inconsistent list - objects that were created, modified, or deleted between the "
    "time the first chunk was returned and now may show up in the list."
)


@dataclass(frozen=True)
class Refused:
    """A request, with what a refusal may say about it."""

    call: Call
    kind: str  # of its resource
    user: str
    cause: str  # goes where a real message has free text

    @property
    def name(self) -> str:
        """A field selector's name picks among objects, and is not the request's."""
        return "" if self.call.verb in ("list", "watch", "deletecollection") else self.call.name

    def sent(self, *path: str) -> Any:
        value = self.call.content
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value


def status_object(code: int, message: str, details: Object | None = None, **others: Any) -> Object:
    """A code that the apiserver never gives has no reason."""
    status: Object = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "message": message}
    status |= {"reason": _REASONS.get(code), "details": details, "code": code, **others}
    return {key: value for key, value in status.items() if value is not None}


def unauthorized() -> Object:
    return status_object(401, "Unauthorized")


def expired_watch(call: Call, compacted: int) -> Object:
    asked = call.asked_revision or compacted
    return status_object(410, f"too old resource version: {min(asked, compacted - 1)} ({compacted})")


def refusal(code: int, refused: Refused) -> Object:
    return _REFUSALS[code](refused) if code in _REFUSALS else status_object(code, refused.cause)


def written(reply: Reply, call: Call, kind: str, user: str) -> tuple[dict[str, str], bytes]:
    """The headers and the body of a reply. Its own win, and an empty one takes that header away."""
    own = {name.lower(): value for name, value in reply.headers.items()}
    status = refusal(reply.status, Refused(call, kind, user, reply.message))
    if reply.body is not None:
        body = reply.body.encode()
        status = given if isinstance(given := wire.parse_json(body), dict) else status
    else:
        if "retry-after" in own:
            status = _retrying_after(status, own["retry-after"])
        body = orjson.dumps(status) + b"\n"
    usual = {"Audit-Id": str(uuid.uuid4()), "Cache-Control": "no-cache, private", "Content-Type": "application/json"}
    if isinstance(details := status.get("details"), dict) and details.get("retryAfterSeconds"):
        usual["Retry-After"] = str(details["retryAfterSeconds"])
    headers = {name: value for name, value in usual.items() if name.lower() not in own} | dict(reply.headers)
    return {name: value for name, value in headers.items() if value}, body


def user_of(credentials: Mapping[str, str]) -> str | None:
    """Whom the apiserver would name, if the token shows it."""
    claims = [*credentials.get("Authorization", "").split("."), ""][1]
    try:
        return str(orjson.loads(base64.urlsafe_b64decode(claims + "=="))["sub"])
    except (ValueError, KeyError, TypeError):  # not a ServiceAccount's token
        return None


def _retrying_after(status: Object, header: str) -> Object:
    details = {key: value for key, value in status.get("details", {}).items() if key != "retryAfterSeconds"}
    if header.isascii() and header.isdecimal() and 0 < int(header) < 1 << 31:
        details["retryAfterSeconds"] = int(header)
    return status | {"details": details} if details or "details" in status else status


def _details(resource: str, name: str, **others: Any) -> Object:
    """The apiserver puts a plural under `kind`, in all but a few errors."""
    plural, _, group = resource.partition(".")
    return {key: value for key, value in {"name": name, "group": group, "kind": plural, **others}.items() if value}


def _quoted(text: Any) -> str:
    return orjson.dumps(str(text)).decode()


def _forbidden(refused: Refused) -> Object:
    """As RBAC says it, which sees no body."""
    call = refused.call
    who = f"User {_quoted(refused.user)} cannot {call.verb}"
    if not call.resource:
        return status_object(403, f"forbidden: {who} path {_quoted(call.target.partition('?')[0])}", {})
    plural, _, group = call.resource.partition(".")
    name = call.name if call.subresource or call.verb not in ("create", "deletecollection") else ""
    namespace = refused.name if call.resource == "namespaces" and name else call.namespace
    what = _quoted(f"{plural}/{call.subresource}".rstrip("/"))
    scope = f"in the namespace {_quoted(namespace)}" if namespace else "at the cluster scope"
    subject = f"{call.resource} {_quoted(name)}" if name else call.resource
    message = f"{subject} is forbidden: {who} resource {what} in API group {_quoted(group)} {scope}"
    return status_object(403, message, _details(call.resource, name))


def _not_found(refused: Refused) -> Object:
    call = refused.call
    is_new = call.verb == "create" and not call.subresource
    resource, name = ("namespaces", call.namespace) if is_new else (call.resource, refused.name)
    if not name:
        return status_object(404, "the server could not find the requested resource", {})
    return status_object(404, f"{resource} {_quoted(name)} not found", _details(resource, name))


def _conflict(refused: Refused) -> Object:
    call, name = refused.call, refused.name
    if call.verb == "create" and not call.subresource:
        return _already_exists(refused)
    if call.is_apply and not call.flag("force") and not refused.sent("metadata", "resourceVersion"):
        owner, field = 'conflict with "unkind"', _first_field(call.content)
        causes = [{"reason": "FieldManagerConflict", "message": owner, "field": field}]
        return status_object(409, f"Apply failed with 1 conflict: {owner}: {field}", {"causes": causes})
    resource, why = call.resource, _MODIFIED
    if call.subresource == "binding":
        node = _quoted(refused.sent("target", "name") or "")
        resource, why = "pods/binding", f"pod {name} is already assigned to node {node}"
    elif failed := _failed_precondition(refused):
        resource, why = f"{refused.kind}.{call.resource.partition('.')[2]}".rstrip("."), failed
    message = f"Operation cannot be fulfilled on {resource} {_quoted(name)}: {why}"
    return status_object(409, message, _details(resource, name))


def _already_exists(refused: Refused) -> Object:
    resource, name, more, wait = refused.call.resource, refused.name, "", 0
    if prefix := refused.sent("metadata", "generateName"):
        name = name or str(prefix)[:58] + "".join(random.choices("bcdfghjklmnpqrstvwxz", k=5))
        more, wait = ", the server was not able to generate a unique name for the object", 1
    details = _details(resource, name, retryAfterSeconds=wait)
    return status_object(409, f"{resource} {_quoted(name)} already exists{more}", details, reason="AlreadyExists")


def _failed_precondition(refused: Refused) -> str | None:
    path = ("deleteOptions", "preconditions") if refused.call.subresource == "eviction" else ("preconditions",)
    if not refused.call.verb.startswith(("delete", "create")):
        return None
    if revision := refused.sent(*path, "resourceVersion"):
        newer = int(revision) + 1 if str(revision).isdecimal() else 1
        what, sent, stored, fate = "ResourceVersion", revision, str(newer), "modified"
    elif uid := refused.sent(*path, "uid"):
        what, sent, stored, fate = "UID", uid, str(uuid.uuid4()), "deleted and then recreated"
    else:
        return None
    mismatch = f"the {what} in the precondition ({sent}) does not match the {what} in record ({stored})"
    return f"{mismatch}. The object might have been {fate}"


def _first_field(applied: Object) -> str:
    """One that the apply sets, and that another manager could own."""
    path, value = "", {key: each for key, each in applied.items() if key not in ("apiVersion", "kind", "metadata")}
    while isinstance(value, dict) and value:
        key = next(iter(value))
        path, value = f"{path}.{key}", value[key]
    return path or ".metadata.labels"


def _expired(refused: Refused) -> Object:
    call = refused.call
    if call.verb == "watch":
        return expired_watch(call, (call.asked_revision or 1) + 1)
    if call.verb != "list":
        return status_object(410, refused.cause, reason="Gone")
    if not call.query.get("continue"):
        return status_object(410, "The resourceVersion for the provided list is too old.")
    if token := paging.at_latest(call.query["continue"]):
        return status_object(410, _OLD_TOKEN + _NEW_TOKEN, metadata={"continue": token})
    return status_object(410, _OLD_TOKEN + ".")


def _invalid(refused: Refused) -> Object:
    """Of a request that sends no object, it is the options that are invalid."""
    call, name, field = refused.call, refused.name, "metadata.name"
    kind, group = refused.kind, call.resource.partition(".")[2]
    if call.verb not in ("create", "update", "patch"):
        options = {"get": "Get", "delete": "Delete"}.get(call.verb, "List")
        kind, group, name = f"{options}Options", "meta.k8s.io", ""
        field = "preconditions" if call.verb == "delete" else "resourceVersion"
    elif call.subresource == "scale":
        kind, group = "Scale", "autoscaling"
    qualified, why = f"{kind}.{group}".rstrip("."), f"Invalid value: {_quoted(name)}: {refused.cause}"
    details = _details(qualified, name, causes=[{"reason": "FieldValueInvalid", "message": why, "field": field}])
    return status_object(422, f"{qualified} {_quoted(name)} is invalid: {field}: {why}", details)


def _too_many(refused: Refused) -> Object:
    if refused.call.subresource != "eviction":
        return status_object(429, "Too many requests, please try again later.", {"retryAfterSeconds": 1})
    why = "The disruption budget unkind needs 1 healthy pods and has 1 currently"
    details = {"causes": [{"reason": "DisruptionBudget", "message": why}]}
    return status_object(429, "Cannot evict pod as it would violate the pod's disruption budget.", details)


def _internal(refused: Refused) -> Object:
    return status_object(500, f"Internal error occurred: {refused.cause}", {"causes": [{"message": refused.cause}]})


def _timeout(refused: Refused) -> Object:
    limit = "requested timeout - context deadline exceeded" if refused.call.is_write else "the allotted timeout"
    return status_object(504, f"Timeout: request did not complete within {limit}", {})


_REFUSALS: dict[int, Callable[[Refused], Object]] = {
    401: lambda _: unauthorized(),
    403: _forbidden,
    404: _not_found,
    405: lambda _: status_object(405, "the server does not allow this method on the requested resource", {}),
    409: _conflict,
    410: _expired,
    413: lambda _: status_object(413, "Request entity too large: limit is 3145728"),
    422: _invalid,
    429: _too_many,
    500: _internal,
    504: _timeout,
}
