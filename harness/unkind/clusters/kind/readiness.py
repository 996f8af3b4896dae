"""Whether a kind cluster is fit for a test; kind itself returns earlier than that."""

import secrets

from unkind.clusters.plane import SCHEDULER, START_TIMEOUT, ControlPlane
from unkind.model.objects import Object, labels_of
from unkind.system.background import poll

_STATIC_PODS = 4


def await_system(plane: ControlPlane) -> None:
    obstacle = ""

    def is_ready() -> bool:
        nonlocal obstacle
        obstacle = _obstacle(plane)
        return not obstacle

    poll(is_ready, 2 * START_TIMEOUT, lambda: f"The kind cluster did not become ready: {obstacle}.")


def await_component(plane: ControlPlane, component: str) -> None:
    """Gives it a piece of work, since its pod's own probe takes ten seconds to notice it."""
    name = f"unkind-probe-{secrets.token_hex(4)}"
    spec: Object = {"nodeSelector": {name: "true"}, "containers": [{"name": "none", "image": "none"}]}
    path, proof = "/api/v1/namespaces/kube-public/pods", "conditions"
    if component != SCHEDULER:
        template = {"metadata": {"labels": {name: "true"}}, "spec": spec}
        spec = {"replicas": 0, "selector": {"matchLabels": {name: "true"}}, "template": template}
        path, proof = "/apis/apps/v1/namespaces/kube-public/replicasets", "observedGeneration"
    plane.connection.request("POST", path, {"metadata": {"name": name}, "spec": spec})
    poll(
        lambda: plane.connection.request("GET", f"{path}/{name}")["status"].get(proof),
        START_TIMEOUT,
        lambda: f"{component} did not come back within {START_TIMEOUT}s.",
    )
    plane.connection.request("DELETE", f"{path}/{name}", {"propagationPolicy": "Background"})


def _obstacle(plane: ControlPlane) -> str:
    def listed(path: str) -> list[Object]:
        return plane.connection.request("GET", path)["items"] or []

    nodes = {node["metadata"]["name"]: node for node in listed("/api/v1/nodes")}
    for name in plane.node_names:
        if name not in nodes or not _holds(nodes[name], "Ready") or _has_condition_taint(nodes[name]):
            return f"node {name} is not Ready"
    pods = listed("/api/v1/namespaces/kube-system/pods")
    if sum("kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {}) for pod in pods) < _STATIC_PODS:
        return "the control plane's own pods are not all listed"
    for workload in listed("/apis/apps/v1/daemonsets") + listed("/apis/apps/v1/deployments"):
        status = workload["status"]
        wanted = workload["spec"].get("replicas", status.get("desiredNumberScheduled"))
        is_system = workload["metadata"]["namespace"] in ("kube-system", "local-path-storage")
        if is_system and not (
            status.get("observedGeneration") and status.get("readyReplicas", status.get("numberReady", 0)) >= wanted
        ):
            return f"{workload['metadata']['name']} is not available"
    for endpoints in listed("/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices"):
        is_dns = labels_of(endpoints).get("kubernetes.io/service-name") == "kube-dns"
        if is_dns and not any(each["conditions"].get("serving") for each in endpoints["endpoints"] or []):
            return "the Service kube-dns has no endpoint"
    return ""


def _holds(obj: Object, condition: str) -> bool:
    return any((c["type"], c["status"]) == (condition, "True") for c in obj["status"].get("conditions", []))


def _has_condition_taint(node: Object) -> bool:
    return any(taint["key"] == "node.kubernetes.io/not-ready" for taint in node["spec"].get("taints", []))
