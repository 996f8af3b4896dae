"""An HTTP request in Kubernetes' terms, and the patterns that select requests and watch events."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, TypedDict
from urllib.parse import parse_qsl, unquote, unquote_plus

from pydantic import Field, WithJsonSchema, model_validator

from unkind.model.errors import UsageError, suggest
from unkind.model.events import Request, deletes_dry
from unkind.model.objects import Object, Selector, labels_of, matches_fields
from unkind.model.spec import Spec, read_by

VERBS = ("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection")
LEASES = "leases.coordination.k8s.io"
# Renewed or emitted all the time, by controllers that have nothing left to do.
CHATTER = (LEASES, "events", "events.events.k8s.io")
NO_STATUS_YET = (
    "A fault picks its requests before they are answered, so it cannot match on 'status'. "
    "Wait for a request with that status, and inject the fault then."
)
_VERB_OF_METHOD = {"GET": "get", "HEAD": "get", "POST": "create", "PUT": "update"}
_NAME_FIELD = re.compile(r"(?:^|,)metadata\.name==?([^,]+)")


def _parameters(query: str) -> dict[str, str]:
    """Of a repeated one, the apiserver takes the first."""
    parameters: dict[str, str] = {}
    for key, value in parse_qsl(query, keep_blank_values=True):
        parameters.setdefault(key, value)
    return parameters


@dataclass(slots=True)
class Call:
    target: str  # path and query, as sent
    verb: str
    query: dict[str, str]
    resource: str = ""  # empty for discovery, /version and the like
    subresource: str = ""
    namespace: str = ""
    name: str = ""
    body: bytes = b""  # as sent
    content: Any = None  # the body as JSON
    labels: Mapping[str, str] | None = None  # of the object, where known

    @classmethod
    def parse(cls, method: str, target: str, body: bytes = b"") -> "Call":
        """Reads a request line the way that the apiserver's authorizer does."""
        path, _, query = target.partition("?")
        verb = _VERB_OF_METHOD.get(method, method.lower())
        call = cls(target, verb, _parameters(query) if query else {}, body=body)
        parts = [unquote(part) for part in path.strip("/").split("/")]
        if parts[0] == "api" and len(parts) > 2:
            call.locate("", parts[2:])
        elif parts[0] == "apis" and len(parts) > 3:
            call.locate(parts[1], parts[3:])
        return call

    @classmethod
    def of(cls, request: Request, *, with_body: bool = False) -> "Call":
        """A recorded request, as it was when it was sent."""
        query = _parameters(request.path.partition("?")[2])
        call = cls(
            request.path,
            request.verb,
            query,
            request.resource,
            request.subresource,
            request.namespace,
            request.name,
        )
        if with_body:
            call.read(request.body)
        return call

    def read(self, content: Any) -> None:
        """Takes the decoded body, with the name and labels of the object if that is what it holds."""
        self.content = content
        metadata = content.get("metadata") if isinstance(content, dict) else None
        if isinstance(metadata, dict) and self.verb in ("create", "update") and not self.subresource:
            self.name = self.name or str(metadata.get("name") or "")
            self.labels = labels if isinstance(labels := metadata.get("labels"), dict) else {}

    def locate(self, group: str, parts: list[str]) -> None:
        if parts[0] == "watch" and len(parts) > 1:
            self.verb, parts = "watch", parts[1:]
        if parts[0] == "namespaces" and len(parts) > 2 and parts[2] not in ("status", "finalize"):
            self.namespace, parts = parts[1], parts[2:]
        plural, self.name, self.subresource = [*parts, "", ""][:3]
        self.resource = f"{plural}.{group}" if group else plural
        if self.name:
            return
        if self.verb == "get":
            self.verb = "watch" if self.flag("watch") else "list"
        elif self.verb == "delete":
            self.verb = "deletecollection"
        if named := _NAME_FIELD.search(self.query.get("fieldSelector", "")):
            self.name = named[1]

    def flag(self, parameter: str) -> bool:
        """To the apiserver, any value but these two is true, and so is none."""
        return self.query.get(parameter, "0").lower() not in ("0", "false")

    @property
    def asked_revision(self) -> int | None:
        text = self.query.get("resourceVersion", "")
        return int(text) if text.isdecimal() else None

    @property
    def is_apply(self) -> bool:
        """Told by what a server-side apply must have, as a recorded request has lost its content type."""
        is_object = isinstance(self.content, dict) and {"apiVersion", "kind"} <= self.content.keys()
        return self.verb == "patch" and is_object and "fieldManager" in self.query

    @property
    def label_sets(self) -> list[Mapping[str, str]]:
        """The object's labels where they are known, and those that an apply gives it, perhaps by creating it."""
        known = [] if self.labels is None else [self.labels]
        if not self.is_apply or self.subresource:
            return known
        applied = metadata.get("labels") if isinstance(metadata := self.content.get("metadata"), dict) else None
        return [*known, {**(self.labels or {}), **(applied if isinstance(applied, dict) else {})}]

    @property
    def is_streaming_list(self) -> bool:
        return self.verb == "watch" and self.flag("sendInitialEvents")

    @property
    def is_write(self) -> bool:
        return bool(self.resource) and self.verb not in ("get", "list", "watch")

    @property
    def is_dry_run(self) -> bool:
        asks = bool(self.query.get("dryRun")) or deletes_dry(self.verb, self.subresource, lambda: self.content)
        return self.is_write and asks

    @property
    def question(self) -> tuple[str, str, int]:
        """Equal for two requests that ask the same."""
        return self.verb, self.target, hash(self.body)

    def carries(self, obj: Object) -> bool:
        """Whether the object is among those that this list, watch or deletion of a collection is about."""
        try:
            labels = Selector.parse(self.query.get("labelSelector"))
        except UsageError:
            return True  # the apiserver knows a syntax or two more
        return (
            self.namespace in ("", obj["metadata"].get("namespace"))
            and self.name in ("", obj["metadata"].get("name"))
            and labels.matches(labels_of(obj))
            and matches_fields(obj, self.query.get("fieldSelector", ""))
        )

    def describe(self) -> str:
        if not self.resource:
            return f"{self.verb} {self.target}"
        where = "/".join(filter(None, [self.resource, self.namespace, self.name, self.subresource]))
        return f"{self.verb} {where}"


class HeadFields(TypedDict, total=False):
    verb: str | Sequence[str]
    resource: str
    subresource: str
    namespace: str
    name: str
    selector: str
    path: str
    nth: int
    times: int


class MatchFields(HeadFields, total=False):
    body: str


class RecordedFields(MatchFields, total=False):
    status: int | Sequence[int]


def _statuses(given: Any) -> tuple[int, ...]:
    statuses = tuple(given) if isinstance(given, list | tuple | set | frozenset | range) and given else (given,)
    for status in statuses:
        if isinstance(status, bool) or not isinstance(status, int) or not (status == 0 or 100 <= status <= 599):
            raise UsageError(f"'status' is an HTTP code such as 429, 0 for no answer, or a list; not {status!r}.")
    return tuple(map(int, statuses))


def _verbs(given: Any) -> tuple[str, ...]:
    verbs = tuple(given) if isinstance(given, list | tuple) and given else (given,)
    for verb in verbs:
        if verb not in VERBS:
            meant = _VERB_OF_METHOD.get(str(verb).upper(), str(verb).lower())
            raise UsageError(f"'{verb}' is not a Kubernetes verb. {suggest(meant, VERBS)}")
    return verbs


def _pattern(given: Any) -> Any:
    try:
        return re.compile(given).pattern if isinstance(given, str) else given
    except re.error as error:
        raise UsageError(f"This takes a regular expression, and {given!r} is not one: {error}.") from None


def _selector(given: Any) -> Any:
    Selector.parse(given)
    return given


_Verbs = Annotated[
    tuple[str, ...],
    read_by(_verbs),
    WithJsonSchema({"anyOf": [{"enum": [*VERBS]}, {"type": "array", "items": {"enum": [*VERBS]}, "minItems": 1}]}),
]
_CODE = {"type": "integer", "minimum": 0, "maximum": 599}
_Statuses = Annotated[
    tuple[int, ...],
    read_by(_statuses),
    WithJsonSchema({"anyOf": [_CODE, {"type": "array", "items": _CODE, "minItems": 1}]}),
]
_Pattern = Annotated[str, read_by(_pattern), Field(description="A regular expression.")]
_Ordinal = Annotated[int, Field(ge=1)]
LabelSelector = Annotated[str, read_by(_selector)]


class Match(Spec):
    """Selects requests or watch events. What is left out matches anything."""

    verb: _Verbs | None = None
    resource: str | None = None
    subresource: str | None = None
    namespace: str | None = None
    name: str | None = None
    selector: LabelSelector | None = None
    path: _Pattern | None = None
    body: _Pattern | None = None
    nth: _Ordinal | None = None
    times: _Ordinal | None = None

    @classmethod
    def unknown_key(cls, key: str, known: list[str]) -> str:
        if key == "status":
            return NO_STATUS_YET
        return f"Cannot match on '{key}'. {suggest(key, known)}"

    @model_validator(mode="before")
    @classmethod
    def _split_resource(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and isinstance(resource := given.get("resource"), str) and "/" in resource:
            return {**given, **dict(zip(("resource", "subresource"), resource.split("/", 1), strict=True))}
        return dict(given) if isinstance(given, Mapping) else given

    @cached_property
    def _labels(self) -> Selector:
        return Selector.parse(self.selector)

    @property
    def given(self) -> dict[str, Any]:
        """As it is written in Python and in YAML."""
        values = {key: value for key in type(self).model_fields if (value := getattr(self, key)) is not None}
        several = {key: value for key, value in values.items() if isinstance(value, tuple)}
        return values | {key: value[0] if len(value) == 1 else list(value) for key, value in several.items()}

    @cached_property
    def without_selector(self) -> "Match":
        return self.of({**self.given, "selector": None})

    def describe(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.given.items() if value != "")

    def strikes(self, call: Call, spellings: frozenset[str]) -> bool:
        return (self.wants_dry_runs or not call.is_dry_run) and self.selects_request(call, spellings)

    @property
    def wants_dry_runs(self) -> bool:
        """A dry run changes nothing, so a fault or a wait passes it over unless the pattern asks for one."""
        return "dryRun" in f"{self.path} {self.body}"

    def selects_request(self, call: Call, spellings: frozenset[str]) -> bool:
        """`spellings` are the names that kubectl accepts for the call's resource."""
        verbs = ("watch", "list") if call.is_streaming_list else (call.verb,)
        return (
            self._covers(call, spellings)
            and (self.verb is None or (bool(call.resource or self.path) and any(v in self.verb for v in verbs)))
            and self.subresource in (None, call.subresource)
            and self.namespace in (None, call.namespace)
            and self.name in (None, call.name)
            and (self.selector is None or self._selects_labels(call))
            and (self.body is None or self._selects_body(call.content, call.body))
        )

    def selects_stream(self, call: Call, spellings: frozenset[str]) -> bool:
        """Whether this watch or list can carry the objects that are asked for."""
        return (
            self._covers(call, spellings)
            and (not call.namespace or self.namespace in (None, call.namespace))
            and (not call.name or self.name in (None, call.name))
        )

    @property
    def is_about_objects(self) -> bool:
        return any(term is not None for term in (self.namespace, self.name, self.selector, self.body))

    def names_stream(self, call: Call) -> bool:
        """Whether the watch itself asks for no more than the objects that are wanted."""
        return (
            self.namespace in (None, call.namespace)
            and self.name in (None, call.name)
            and (self.selector is None or self._selects_query(call))
            and self.body is None
        )

    def selects_object(self, obj: Object) -> bool:
        metadata = obj.get("metadata") or {}
        return (
            self.namespace in (None, metadata.get("namespace"))
            and self.name in (None, metadata.get("name"))
            and self._labels.matches(labels_of(obj))
            and (self.body is None or self._selects_body(obj))
        )

    def _covers(self, call: Call, spellings: frozenset[str]) -> bool:
        # A blanket fault that also cost the controller its leadership would test something else.
        if call.resource == LEASES and self.resource is None and self.name is None:
            return False
        if self.resource is not None and self.resource.lower() not in spellings:
            return False
        return self.path is None or bool(re.search(self.path, unquote_plus(call.target)))

    def _selects_body(self, content: Any, sent: bytes = b"") -> bool:
        """As it was sent, or as JSON with or without spaces: a recorded body no longer knows which it had."""
        styles = () if content is None else ((",", ":"), (", ", ": "))
        texts = (json.dumps(content, separators=style, ensure_ascii=False) for style in styles)
        pattern = re.compile(self.body or "")
        return any(map(pattern.search, texts)) or bool(pattern.search(sent.decode(errors="replace")))

    def _selects_labels(self, call: Call) -> bool:
        return any(map(self._labels.matches, known)) if (known := call.label_sets) else self._selects_query(call)

    def _selects_query(self, call: Call) -> bool:
        try:
            return self._labels.requirements <= Selector.parse(call.query.get("labelSelector")).requirements
        except UsageError:
            return False


class RecordedMatch(Match):
    """Selects requests whose outcome is known. What is left out matches anything."""

    status: _Statuses | None = None

    def selects_status(self, status: int) -> bool:
        return self.status is None or status in self.status
