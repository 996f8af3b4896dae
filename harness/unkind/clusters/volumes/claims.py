"""What a claim asks for, and which volume would serve it. Free of I/O."""

from collections.abc import Iterable
from fractions import Fraction

from unkind.clusters.volumes import default_class
from unkind.model.objects import Object, Requirement, labels_of
from unkind.model.units import quantity

SELECTED_NODE = "volume.kubernetes.io/selected-node"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
_PROVISIONER = "volume.kubernetes.io/storage-provisioner"
_OLD_CLASS = "volume.beta.kubernetes.io/storage-class"


def annotation(obj: Object, key: str) -> str | None:
    found: str | None = obj["metadata"].get("annotations", {}).get(key)
    return found


def class_of(obj: Object) -> str:
    """Of a claim or a volume."""
    old = annotation(obj, _OLD_CLASS)
    return str(obj["spec"].get("storageClassName", "")) if old is None else old


def requested(claim: Object) -> str:
    return str(claim["spec"]["resources"]["requests"]["storage"])


def size_of(volume: Object) -> Fraction:
    return quantity(volume["spec"]["capacity"]["storage"])


def reference(claim: Object) -> Object:
    names = {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", **names}


def claimed_by(pod: Object) -> list[str]:
    volumes = pod["spec"].get("volumes", [])
    named = [volume["persistentVolumeClaim"]["claimName"] for volume in volumes if "persistentVolumeClaim" in volume]
    return named + [f"{pod['metadata']['name']}-{volume['name']}" for volume in volumes if "ephemeral" in volume]


def is_due(claim: Object) -> bool:
    """kube-controller-manager has found no volume for it, and left it to unkind's provisioner."""
    return annotation(claim, _PROVISIONER) == default_class.PROVISIONER and not claim["spec"].get("volumeName")


def has_grown(claim: Object) -> bool:
    capacity = claim["status"].get("capacity", {}).get("storage")
    return capacity is not None and quantity(requested(claim)) > quantity(capacity)


def is_defaulted(claim: Object) -> bool:
    """It has the class `standard` from admission, which owns no field, and not from its author."""
    owned = (entry.get("fieldsV1", {}).get("f:spec", {}) for entry in claim["metadata"].get("managedFields", []))
    is_named = annotation(claim, _OLD_CLASS) is not None or any("f:storageClassName" in spec for spec in owned)
    return class_of(claim) == default_class.NAME and not is_named


def obstacle(claim: Object, *, has_devices: bool) -> str | None:
    """Why no volume can be made for it."""
    spec = claim["spec"]
    if spec.get("dataSource") or spec.get("dataSourceRef"):
        return "cannot fill a volume from a dataSource. Remove it, or bring a provisioner that can"
    if spec.get("selector"):
        return "makes no volume for a claim with a selector. Remove it, or create a volume that it selects"
    if spec.get("volumeMode") == "Block" and not has_devices:
        return "has no block devices on real nodes. Use volumeMode Filesystem, or create the volume yourself"
    return None


def best_fit(claim: Object, volumes: Iterable[Object]) -> Object | None:
    """The smallest free volume that serves the claim, whatever their classes."""
    fitting = (volume for volume in volumes if _fits(claim, volume))
    return min(fitting, key=lambda volume: (size_of(volume), volume["metadata"]["name"]), default=None)


def _fits(claim: Object, volume: Object) -> bool:
    wanted, offered, name = claim["spec"], volume["spec"], claim["spec"].get("volumeName")
    return (
        "claimRef" not in offered
        and "deletionTimestamp" not in volume["metadata"]
        and (name == volume["metadata"]["name"] if name else _selects(wanted.get("selector") or {}, volume))
        and all(wanted.get(key) == offered.get(key) for key in ("volumeMode", "volumeAttributesClassName"))
        and set(wanted["accessModes"]) <= set(offered["accessModes"])
        and quantity(requested(claim)) <= size_of(volume)
    )


def _selects(selector: Object, volume: Object) -> bool:
    terms = [Requirement(key, frozenset([value]), False) for key, value in selector.get("matchLabels", {}).items()]
    for term in selector.get("matchExpressions", []):
        values = frozenset(term["values"]) if term.get("values") else None
        terms.append(Requirement(term["key"], values, term["operator"] in ("NotIn", "DoesNotExist")))
    return all(term.matches(labels_of(volume)) for term in terms)
