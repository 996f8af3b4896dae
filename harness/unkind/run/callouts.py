"""The objects that make the apiserver call out, and waiting until it has taken them up."""

import secrets

from unkind.kube.client import CRDS, Client
from unkind.kube.connection import MERGE_PATCH
from unkind.model.errors import ApiError
from unkind.model.objects import Object
from unkind.system.background import poll

CONFIGURATIONS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
DEFINITION, API_SERVICE = "CustomResourceDefinition", "APIService"
_TIMEOUT = 30


def webhooks_of(obj: Object) -> list[Object]:
    """Its parts that take a `clientConfig`: admission webhooks, or a CRD's conversion webhook."""
    if obj["kind"] in CONFIGURATIONS:
        return list(obj.get("webhooks") or [])
    match obj:
        case {"kind": "CustomResourceDefinition", "spec": {"conversion": {"strategy": "Webhook", "webhook": dict(it)}}}:
            return [it]
    return []


def await_use(client: Client, objects: list[Object]) -> None:
    """The apiserver learns of each kind's objects in order, so once it obeys a later one, it knows these."""
    for kind in dict.fromkeys(obj["kind"] for obj in objects if obj["kind"] in CONFIGURATIONS or webhooks_of(obj)):
        name = f"0-unkind-probe-{secrets.token_hex(4)}"
        if kind == DEFINITION:
            _await_definitions(client, name)
        else:
            _await_configurations(client, kind, name)


def _await_configurations(client: Client, kind: str, name: str) -> None:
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

    def is_obeyed() -> bool:
        nonlocal refusal
        bait, where = {"metadata": {"labels": {name: "true"}}}, "/api/v1/namespaces/kube-system/status?dryRun=All"
        try:
            client.connection.request("PATCH", where, bait, headers=MERGE_PATCH)
        except ApiError as error:
            refusal = str(error)
        return f'failed calling webhook "{name}' in refusal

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
    poll(lambda: not client.find(path), _TIMEOUT, lambda: f"The apiserver did not delete a CRD within {_TIMEOUT}s.")
