"""A pod on the resize agent's node, and what its status must say."""

from objects import pod_spec, reference

from unkind import quantity

NODE = "resize-agent"
# Far inside the agent's resync period of a minute.
PROMPTLY = "3s"


def minor(version):
    return int(version.split(".")[1])


def start_agent(lab, *args, kubernetes=None):
    gates = {"InPlacePodVerticalScaling": True} if minor(kubernetes or lab.kubernetes) < 33 else None
    kube = lab.cluster(kubernetes=kubernetes, feature_gates=gates)
    agent = lab.controller(reference("resize", *args), kube, name="resize")
    kube.eventually(f"node/{NODE}", name="node-registers")
    return kube, agent


def pod(name="web", cpu="100m", memory="200Mi", policy="NotRequired", **spec_fields):
    spec = pod_spec(**{"nodeName": NODE, **spec_fields})
    spec["containers"][0] |= {
        "resources": {"requests": {"cpu": cpu, "memory": memory}},
        "resizePolicy": [{"resourceName": resource, "restartPolicy": policy} for resource in ("cpu", "memory")],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def run_pod(kube, name="web", **options):
    kube.create(pod(name, **options))
    return kube.eventually(f"pod/{name}", ".status.phase", equals="Running", name=f"{name}-runs")


def reported(pod):
    return pod["status"]["containerStatuses"][0]


def progress(pod):
    """Proposed, InProgress, Deferred, Infeasible or None, from the field or from the conditions."""
    conditions = {each["type"]: each for each in pod["status"].get("conditions", [])}
    if "PodResizePending" in conditions:
        return conditions["PodResizePending"]["reason"]
    return "InProgress" if "PodResizeInProgress" in conditions else pod["status"].get("resize")


def shows_its_spec(pod):
    wanted, shown = pod["spec"]["containers"][0]["resources"], reported(pod)["resources"]
    assert shown == wanted, f"the spec has {wanted} and the status {shown}"
    assert progress(pod) is None, f"the resize is still marked {progress(pod)}"


def catches_up(kube, name="web", within=PROMPTLY):
    return kube.eventually(f"pod/{name}", shows_its_spec, within=within, name="status-catches-up")


def is_left_alone(kube, agent):
    """A resync that is short enough to pass for a cure comes round in this time, and so does a hot loop."""
    settled = kube.changes("pod/web")[-1].time
    kube.consistently("pod/web", shows_its_spec, for_=PROMPTLY, name="status-stays")
    needless = [request for request in agent.requests(resource="pods", name="web") if request.started > settled]
    assert not needless, f"the agent sent {len(needless)} requests about a pod that needed nothing"


def waits_at_its_old_size(kube, before, reason):
    name = before["metadata"]["name"]
    kube.eventually(f"pod/{name}", lambda pod: progress(pod) == reason, name=f"resize-is-{reason.lower()}")
    kube.consistently(f"pod/{name}", lambda pod: reported(pod) == reported(before), for_="200ms", name="old-size-shows")


def never_overcommitted(pods, nodes):
    [node] = [node for node in nodes if node["metadata"]["name"] == NODE]
    running = [pod for pod in pods if pod["spec"].get("nodeName") == NODE and pod["status"]["phase"] == "Running"]
    for resource in ("cpu", "memory"):
        given = sum(quantity(reported(pod)["resources"]["requests"][resource]) for pod in running)
        assert given <= quantity(node["status"]["allocatable"][resource]), f"the pods have {float(given):g} {resource}"
