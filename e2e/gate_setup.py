"""A running gate, and workloads that need the ConfigMap "settings"."""

from importlib.resources import files

from objects import pod_spec, reference

CLOSED = "unkind-gate-closed"


def start_gate(lab, *arguments):
    kube = lab.cluster()
    gate = lab.controller(reference("gate", *arguments), kube, name="gate", start=False)
    hook = gate.webhook()
    gate.start()
    hook.register(files("unkind_controllers.gate") / "webhook.yaml")
    return kube, gate


def settings(**data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": data}


def workload(kind="StatefulSet", name="web", pod=None, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(**(pod or {}))}
    template["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": "settings"}}]
    defaults = {"StatefulSet": {"replicas": 2, "serviceName": name}, "Deployment": {"replicas": 2}}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "annotations": {"gate.unkind/enabled": "true"}},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": template,
            **defaults.get(kind, {}),
            **spec,
        },
    }


def create_held_set(kube, **spec):
    """Create the StatefulSet ahead of its ConfigMap, and return the first pod."""
    kube.create(workload(**spec))
    return kube.eventually("pod/web-0", ".spec.schedulerName", equals=CLOSED, name="pod-0-is-held")


def await_open_template(kube):
    kube.eventually("statefulset/web", ".status.observedGeneration", equals=2, name="template-is-restored")


def is_ready(pod):
    return any(
        (condition["type"], condition["status"]) == ("Ready", "True")
        for condition in pod["status"].get("conditions", [])
    )


def all_ready(kube, name="web", count=2):
    return kube.eventually(
        "pods",
        lambda pods: len(pods) == count and all(map(is_ready, pods)),
        selector=f"app={name}",
        within="20s",
        name=f"{name}-is-ready",
    )


def uid(obj):
    return obj["metadata"]["uid"]


def deletions(gate):
    return [(request.name, request.status) for request in gate.requests(verb="delete")]
