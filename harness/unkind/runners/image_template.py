"""What a pod needs for unkind to choose when it starts, and to lead it through the proxies."""

import copy
from collections.abc import Mapping

from unkind.clusters.kind.plane import KindPlane
from unkind.clusters.plane import ControlPlane
from unkind.model.errors import UsageError
from unkind.model.objects import Object

GATE = "unkind.dev/start"
PORT = "unkind.dev/api-port"
_IMAGES = "unkind.dev/images"
# What the apiserver's names resolve to. It is from a range for documentation, and the nodes drop what goes there.
ALIAS = "192.0.2.1"
_NAMES = ["kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"]
_HOST_VARIABLE, _PORT_VARIABLE = "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"


def as_kind(plane: ControlPlane, workload: str) -> KindPlane:
    if not isinstance(plane, KindPlane):
        raise UsageError(
            f"{workload} has no command, so its image has to run, and the {plane.backend} back end cannot run it. "
            "Give it a program of this machine, as in command=['bin/manager'], or use the kind back end."
        )
    return plane


def prepare(workload: Object, container: str, plane: ControlPlane, env: Mapping[str, str] | None = None) -> Object:
    """It also loads those of its images into the nodes that this machine's engine has. `env` is for `container`."""
    kind = as_kind(plane, f"{workload['kind']} {workload['metadata']['name']}")
    workload = gated(workload, container, kind.webhook_host, env or {})
    template, identities = workload["spec"]["template"], []
    for each in _containers(template["spec"]):
        if each.get("image") and (image := kind.share_image(each["image"])):
            each |= {"image": image.name, "imagePullPolicy": "Never"}
            identities.append(image.id.removeprefix("sha256:")[:12])
    # So that an image which was built again under the same tag is rolled out.
    metadata = template["metadata"] = template.get("metadata") or {}
    metadata["annotations"] = {**(metadata.get("annotations") or {}), _IMAGES: ",".join(identities)}
    for name in kind.node_names:
        kind.node(name).run("ip", "route", "replace", "blackhole", ALIAS)
    return workload


def gated(workload: Object, container: str, gateway: str, env: Mapping[str, str]) -> Object:
    if ours := sorted({_HOST_VARIABLE, _PORT_VARIABLE, "KUBECONFIG"} & set(env)):
        raise UsageError(f"{ours[0]} would lead the pod around the proxy. Remove it from env.")
    workload = copy.deepcopy(workload)
    spec = workload["spec"]["template"]["spec"]
    spec["schedulingGates"] = [*(spec.get("schedulingGates") or []), {"name": GATE}]
    spec["hostAliases"] = [{"ip": ALIAS, "hostnames": list(_NAMES)}, *(spec.get("hostAliases") or [])]
    if node := spec.pop("nodeName", None):  # which a gate forbids
        spec["nodeSelector"] = {**(spec.get("nodeSelector") or {}), "kubernetes.io/hostname": node}
    for each in _containers(spec):
        own = [entry for entry in each.get("env") or [] if entry["name"] not in (_HOST_VARIABLE, _PORT_VARIABLE)]
        added = {name: {"name": name, "value": value} for name, value in env.items() if each["name"] == container}
        named = {entry["name"] for entry in own}
        each["env"] = [
            {"name": _HOST_VARIABLE, "value": gateway},
            {"name": _PORT_VARIABLE, "valueFrom": {"fieldRef": {"fieldPath": f"metadata.annotations['{PORT}']"}}},
            *(added.get(entry["name"], entry) for entry in own),  # in place, since $(NAME) looks only backwards
            *(entry for name, entry in added.items() if name not in named),
        ]
    return workload


def _containers(spec: Object) -> list[Object]:
    return [*(spec.get("initContainers") or []), *spec["containers"]]
