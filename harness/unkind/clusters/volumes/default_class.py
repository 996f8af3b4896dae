"""The StorageClass `standard`, and how it gives way to a test's own."""

import time

from unkind.clusters.refusals import is_denial
from unkind.kube.client import Client
from unkind.model.errors import ApiError
from unkind.model.objects import Object
from unkind.system.background import poll

NAME, PROVISIONER = "standard", "unkind.dev/volumes"
CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
_IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"
_TIMEOUT = 30


def create(client: Client) -> float:
    """Unless the node image has brought its own. Returns the time from which a new class counts as newer."""
    if client.find(f"{CLASSES}/{NAME}"):
        return 0
    standard = {
        "metadata": {"name": NAME, "annotations": {_IS_DEFAULT: "true"}},
        "provisioner": PROVISIONER,
        "volumeBindingMode": "WaitForFirstConsumer",
        "allowVolumeExpansion": True,
    }
    client.connection.request("POST", CLASSES, standard)
    return int(time.time()) + 1


def let_age(until: float) -> None:
    """Of several default classes the newest counts, but time stamps are whole seconds, and a tie goes by name."""
    time.sleep(max(0, until - time.time()))


def make_way(client: Client, obj: Object) -> None:
    """Before a test stores its own class of that name, since no class can change its provisioner."""
    is_namesake = _is_class(obj) and (obj.get("metadata") or {}).get("name") == NAME
    if is_namesake and obj.get("provisioner") not in (None, PROVISIONER) and _is_ours(client):
        client.delete(f"storageclasses.storage.k8s.io/{NAME}", "", {})


def await_successor(client: Client, stored: Object) -> None:
    """After a test has stored its own default class, which admission learns of a moment later."""
    if not (_is_class(stored) and _is_default(stored) and stored["metadata"]["name"] != NAME and _is_ours(client)):
        return
    ours = client.connection.request("GET", f"{CLASSES}/{NAME}")
    if stored["metadata"]["creationTimestamp"] <= ours["metadata"]["creationTimestamp"]:
        return  # it will not take over
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}}
    path, probe = "/api/v1/namespaces/kube-public/persistentvolumeclaims", {"generateName": "unkind-probe-"}

    def has_taken_over() -> bool:
        try:
            claim = client.connection.request("POST", path, {"metadata": probe, "spec": spec}, query={"dryRun": "All"})
        except ApiError as error:
            if is_denial(error):  # the test's own admission control leaves no way to tell
                return True
            raise
        return bool(claim["spec"].get("storageClassName") != NAME)

    poll(has_taken_over, _TIMEOUT, lambda: f"New claims still get the class {NAME}, not {stored['metadata']['name']}.")


def _is_class(obj: Object) -> bool:
    return (obj["apiVersion"], obj["kind"]) == ("storage.k8s.io/v1", "StorageClass")


def _is_default(storage_class: Object) -> bool:
    return bool((storage_class["metadata"].get("annotations") or {}).get(_IS_DEFAULT) == "true")


def _is_ours(client: Client) -> bool:
    return (client.find(f"{CLASSES}/{NAME}") or {}).get("provisioner") == PROVISIONER
