"""The objects that make the apiserver call out, and waiting until it has taken them up."""

import base64
import secrets
import time
from collections.abc import Callable

from unkind.kube.client import CRDS, Client
from unkind.kube.connection import JSON_PATCH, MERGE_PATCH
from unkind.model.errors import ApiError
from unkind.model.objects import Object
from unkind.system.background import poll

CONFIGURATIONS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
DEFINITION, API_SERVICE = "CustomResourceDefinition", "APIService"
_TIMEOUT = 30
_BLIND_WAIT = 2  # for a probe that a failing webhook of the test keeps every request from


def webhooks_of(obj: Object) -> list[Object]:
    """Its parts that take a `clientConfig`: admission webhooks, or a CRD's conversion webhook."""
    if obj["kind"] in CONFIGURATIONS:
        return list(obj.get("webhooks") or [])
    match obj:
        case {"kind": "CustomResourceDefinition", "spec": {"conversion": {"strategy": "Webhook", "webhook": dict(it)}}}:
            return [it]
    return []


def stored(client: Client, *kinds: str) -> list[Object]:
    """All objects of these kinds."""
    return [obj for kind in kinds for obj in client.select(client.discovery.named(kind).name, "*", None)]


def trust(client: Client, authority: bytes, is_concerned: Callable[[Object, Object], bool]) -> None:
    """Puts it in the caBundle of each object and clientConfig that is concerned, and waits until it is in use."""
    bundle, changed = base64.b64encode(authority).decode(), []

    def edits(obj: Object) -> list[Object]:
        if obj["kind"] == API_SERVICE:
            places = {} if obj["spec"].get("insecureSkipTLSVerify") else {"/spec": obj["spec"]}
        else:
            where = "/spec/conversion/webhook" if obj["kind"] == DEFINITION else "/webhooks/{}"
            places = {f"{where.format(n)}/clientConfig": it["clientConfig"] for n, it in enumerate(webhooks_of(obj))}
        return [
            {"op": "add", "path": f"{place}/caBundle", "value": bundle}
            for place, config in places.items()
            if is_concerned(obj, config) and config.get("caBundle") != bundle
        ]

    for obj in stored(client, *CONFIGURATIONS, DEFINITION, API_SERVICE):
        if patch := edits(obj):
            resource = client.discovery.of_kind(obj["apiVersion"], obj["kind"])
            client.before_write(resource)
            client.connection.request("PATCH", resource.path(name=obj["metadata"]["name"]), patch, headers=JSON_PATCH)
            changed.append(obj)
    await_use(client, changed, may_fail=True)


def await_use(client: Client, objects: list[Object], *, may_fail: bool = False) -> None:
    """The apiserver learns of each kind's objects in order, so once it obeys a later one, it knows these.

    `may_fail` says that their webhooks need not work.
    """
    for kind in dict.fromkeys(obj["kind"] for obj in objects if obj["kind"] in CONFIGURATIONS or webhooks_of(obj)):
        name = f"0-unkind-probe-{secrets.token_hex(4)}"
        if kind == DEFINITION:
            _await_definitions(client, name)
        else:
            _await_configurations(client, kind, name, may_fail)


def _await_configurations(client: Client, kind: str, name: str, may_fail: bool) -> None:
    # Hardly any other webhook is asked about this, so none answers in the probe's place or takes the bait for work.
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["namespaces/status"]}
    probe = {
        "name": f"{name}.unkind.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        # There is no such Service, so the call fails without any traffic, which is all that is needed.
        "clientConfig": {"service": {"namespace": "default", "name": name}},
        "objectSelector": {"matchLabels": {name: "true"}},
        "rules": [rule],
    }
    path, refusal = client.discovery.named(kind).path(), ""
    blind_from = time.monotonic() + _BLIND_WAIT

    def is_obeyed() -> bool:
        nonlocal refusal
        bait, where = {"metadata": {"labels": {name: "true"}}}, "/api/v1/namespaces/kube-system/status?dryRun=All"
        try:
            client.connection.request("PATCH", where, bait, headers=MERGE_PATCH)
        except ApiError as error:
            refusal = str(error)
        is_hidden = may_fail and "failed calling webhook" in refusal and time.monotonic() > blind_from
        return is_hidden or f'failed calling webhook "{name}' in refusal

    client.connection.request("POST", path, {"metadata": {"name": name}, "webhooks": [probe]})
    try:
        poll(is_obeyed, _TIMEOUT, lambda: f"The apiserver did not take up a new {kind} within {_TIMEOUT}s. {refusal}")
    finally:
        client.connection.request("DELETE", f"{path}/{name}")


def _await_definitions(client: Client, name: str) -> None:
    """The part of the apiserver that establishes a CRD is the one that replaces the converters of earlier ones."""
    version = {"name": "v1", "served": False, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    group, names = f"{name}.unkind.test", {"kind": "Probe", "plural": "probes"}
    spec = {"group": group, "scope": "Cluster", "names": names, "versions": [version]}
    definitions = client.discovery.named(CRDS)
    path = definitions.path(name=f"probes.{group}")

    def is_established() -> bool:
        conditions = client.connection.request("GET", path)["status"].get("conditions") or []
        return any((each["type"], each["status"]) == ("Established", "True") for each in conditions)

    client.connection.request("POST", definitions.path(), {"metadata": {"name": f"probes.{group}"}, "spec": spec})
    try:
        poll(is_established, _TIMEOUT, lambda: f"The apiserver did not take up a new CRD within {_TIMEOUT}s.")
    finally:
        client.connection.request("DELETE", path)
    try:  # it has no objects, and the apiserver's own clean-up can lose track of it for minutes
        client.connection.request("PATCH", path, {"metadata": {"finalizers": None}}, headers=MERGE_PATCH)
    except ApiError as error:
        if error.status != 404:
            raise
    poll(lambda: not client.find(path), _TIMEOUT, lambda: f"The apiserver did not delete a CRD within {_TIMEOUT}s.")
