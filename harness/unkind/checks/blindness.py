"""Why a check could not have seen what it looks for. Each reason comes with its cure."""

import re
from typing import Protocol

from unkind.checks.index import lives
from unkind.checks.replay import ALL_NAMESPACES, Replay
from unkind.checks.schema import ENVELOPE, Schema
from unkind.kube.client import CRDS
from unkind.model.errors import UsageError, suggest
from unkind.model.jsonpath import JsonPath
from unkind.model.objects import Selector, labels_of

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"(?=.{{1,253}}$){_LABEL}(\.{_LABEL})*")
_SHORT_NAME = re.compile(rf"(?=.{{1,63}}$){_LABEL}")
_LABEL_TEXT = re.compile(r"([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?")
# These take names such as system:node, v1. or 2001:db8::1.
_FREELY_NAMED = re.compile(
    r".*\.(rbac\.authorization|certificates|apiregistration|events)\.k8s\.io|events"
    r"|(ipaddresses|leasecandidates)\..*k8s\.io|poddisruptionbudgets\..*policy"
)
_FIELD = re.compile(r"(metadata|spec|status|involvedObject|regarding)\.[^/]+")
_EVENT_FIELDS = ("type", "reason", "source", "reportingComponent", "reportingController")


class Witness(Protocol):
    """A live cluster, for what the history does not hold."""

    def catch_up(self, resource: str) -> None: ...

    def has_namespace(self, name: str) -> bool: ...

    def schema(self, spelling: str) -> Schema | None: ...


def refuse_blind(replay: Replay, witness: Witness | None) -> None:
    """For a list of changes, whose emptiness a test may take for proof."""
    if reason := wrong_address(replay) or missing_namespace(replay, witness):
        raise UsageError(f"The changes of {replay.query.describe()} prove nothing: {reason} Or set allow_empty.")


def wrong_address(replay: Replay) -> str | None:
    name = replay.query.name
    if name and re.search(r"[*?%]", name) and not replay.has_seen_any:
        return f"'{name}' is taken as one name, not as a pattern. Name one object, or use a selector."
    return impossible_name(replay) or _wrong_selector(replay)


def impossible_name(replay: Replay) -> str | None:
    name, resource = replay.query.name, replay.resources[0]
    is_short = resource in ("namespaces", "services")
    if not name or _FREELY_NAMED.fullmatch(resource) or (_SHORT_NAME if is_short else _SUBDOMAIN).fullmatch(name):
        return None
    if replay.has_seen_any:  # an extension's apiserver has rules of its own
        return None
    return (
        f"none of {resource} can be named '{name}'. A name has lower-case letters, digits"
        f"{' and hyphens' if is_short else ', hyphens and dots'}. For several objects, use a selector."
    )


def _wrong_selector(replay: Replay) -> str | None:
    requirements = sorted(Selector.parse(replay.query.selector).requirements, key=lambda each: each.key)
    is_of_events = any(resource.partition(".")[0] == "events" for resource in replay.resources)
    for each in requirements:
        is_field = _FIELD.fullmatch(each.key) or (is_of_events and each.key in _EVENT_FIELDS)
        if is_field and not any(each.key in labels_of(change.object) for change in replay.all_changes()):
            return f"a selector reads labels, and '{each.key}' is a field. Test a field with a path or a function."
        prefix, slash, key = each.key.rpartition("/")
        if not key or (slash and not _SUBDOMAIN.fullmatch(prefix)):
            return f"no label can have the key '{each.key}'. Correct the selector."
        for text in (key, *(each.values or ())):
            if not _LABEL_TEXT.fullmatch(text):
                return f"no label can hold '{text}'. Correct the selector."
        wanted = [
            other.values for other in requirements if other.key == each.key and other.values and not other.negated
        ]
        if wanted and not frozenset.intersection(*wanted):
            return f"a comma means 'and', and no label has two values. Write '{each.key} in (a,b)'."
    return None


def missing_namespace(replay: Replay, witness: Witness | None) -> str | None:
    history, cluster, namespace = replay.history, replay.query.cluster, replay.query.namespace
    if namespace in ("default", ALL_NAMESPACES) or not replay.is_namespaced:
        return None
    if lives(history, cluster, "namespaces", namespace) or (replay.last_change and replay.last_change.namespace):
        return None
    if witness:
        witness.catch_up("namespaces")
    if lives(history, cluster, "namespaces", namespace) or (witness and witness.has_namespace(namespace)):
        return None
    if any(change.namespace == namespace for change in replay.all_changes()):
        return None
    known = (change.name for change in history.changes(cluster, "namespaces"))
    hint = suggest(namespace, known, list_all=False)
    return f"the run never saw a namespace '{namespace}'. {hint}Correct the name, or create it."


def wrong_path(replay: Replay, path: JsonPath, witness: Witness | None, *, needs_proof: bool) -> str | None:
    """For a path that matched nothing. With `needs_proof`, a schema that cannot be had is a reason too."""
    if witness:
        witness.catch_up(CRDS)
    schemas = _recorded_schemas(replay)
    if not schemas and path.parts[:1] == [("field", "metadata")]:
        schemas = [Schema(ENVELOPE)]
    if not schemas and witness and (published := witness.schema(replay.query.resources[0])):
        schemas = [published]
    lacks = [schema.lack(path) for schema in schemas]
    if not all(lacks) or not (schemas or needs_proof):
        return None
    if any(path.find(change.object) for change in replay.all_changes()):
        return None
    if lacks:
        return f"the schema of {replay.resources[0]} lacks {path.text}: {lacks[-1]}"
    return f"no object ever had {path.text}, and no schema of {replay.resources[0]} is at hand. Check its spelling."


def _recorded_schemas(replay: Replay) -> list[Schema]:
    """Those of its CRD since the check began. The apiserver publishes only the latest, and that with a delay."""
    plural, _, group = replay.resources[0].partition(".")
    names = (f"{plural}.{group}", f"{plural}.{group.partition('.')[2]}")  # the first word may be a version
    found = (life for name in names for life in lives(replay.history, replay.query.cluster, CRDS, name))
    life = next(found, [])
    first = max(0, sum(change.seq < replay.start for change in life) - 1)
    versions = [version for change in life[first:] for version in change.object["spec"]["versions"]]
    in_use = replay.last_change and replay.last_change.object.get("apiVersion", "").rpartition("/")[2]
    chosen = [version for version in versions if version["name"] == in_use] or versions
    return [Schema(version["schema"]["openAPIV3Schema"]) for version in chosen if version.get("schema")]
