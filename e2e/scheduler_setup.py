"""A node divided into equal slots, and the check that it is never overcommitted."""

from objects import pod_spec

from unkind import pod_requests, quantity

NEVER_OVERCOMMITTED = "never-overcommitted"
WORKERS = "app=worker"
ASSIGNED_PODS = {"resource": "pods", "path": r"spec\.nodeName!="}
BINDINGS = {"verb": "create", "resource": "pods", "subresource": "binding"}


def cpu_in_use(node, pods):
    return sum(
        pod_requests(pod).get("cpu", 0)
        for pod in pods
        if pod["spec"].get("nodeName") == node["metadata"]["name"]
        and pod["status"]["phase"] not in ("Succeeded", "Failed")
    )


def never_overcommitted(pods, nodes):
    for node in nodes:
        used, allocatable = cpu_in_use(node, pods), quantity(node["status"]["allocatable"]["cpu"])
        assert used <= allocatable, f"pods request {float(used):g} of the node's {float(allocatable):g} CPUs"
    assert not rejections(pods), f"the node rejected pods: {rejections(pods)}"


def rejections(pods):
    return [reason for pod in pods if (reason := pod["status"].get("reason", "")).startswith("OutOf")]


def running(pods):
    return [pod["metadata"]["name"] for pod in pods if pod["status"]["phase"] == "Running"]


def waiting(pods):
    return [
        pod["metadata"]["name"]
        for pod in pods
        if any(condition.get("reason") == "Unschedulable" for condition in pod["status"].get("conditions", []))
    ]


class Slots:
    """Divides the CPU that is free on the cluster's only node, and watches over the node from then on."""

    def __init__(self, kube, count, scheduler_name="unkind-scheduler"):
        self.kube = kube
        self.scheduler_name = scheduler_name
        [node] = kube.list("nodes")
        self.node = node["metadata"]["name"]
        free = quantity(node["status"]["allocatable"]["cpu"]) - cpu_in_use(node, kube.list("pods", namespace="*"))
        self.millicpu = free * 1000 // count
        kube.always(NEVER_OVERCOMMITTED, ["pods", "nodes"], never_overcommitted, namespace="*")

    def add_workers(self, *names, **spec):
        for name in names:
            self._create(name, "worker", self.millicpu, schedulerName=self.scheduler_name, **spec)

    def add_neighbour(self, share):
        """A pod that another scheduler placed, and that takes this share of a slot."""
        self._create("neighbour", "neighbour", int(self.millicpu * share), schedulerName="other", nodeName=self.node)

    def expect(self, run, wait):
        return self.kube.eventually(
            "pods",
            lambda pods: (len(running(pods)), len(waiting(pods)), len(pods)) == (run, wait, run + wait),
            selector=WORKERS,
            within="30s",
            name=f"{run}-run-and-{wait}-wait",
        )

    def _create(self, name, app, millicpu, **spec):
        metadata = {"name": name, "labels": {"app": app}}
        spec = pod_spec(cpu=f"{millicpu}m", **spec)
        self.kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
