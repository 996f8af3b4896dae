"""One set of cases for the simulated node and the real kubelet, which must give the same phases and reasons."""

import itertools

import pytest
from objects import pod_spec

SERVE = ["sh", "-c", "trap 'exit 0' TERM; sleep 3600 & wait"]
SOON = "60s"


def container(name, command, **fields):
    return {**pod_spec(command)["containers"][0], "name": name, **fields}


def sh(text):
    return ["sh", "-c", text]


def start(kube, name="p", grace=5, **spec):
    spec = {**pod_spec(), "nodeName": kube.nodes[0], "terminationGracePeriodSeconds": grace, **spec}
    kube.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})


def phases(kube):
    return [phase for phase, _ in itertools.groupby(c.object["status"]["phase"] for c in kube.changes("pod/p"))]


def endings(pod):
    statuses = pod["status"].get("initContainerStatuses", []) + pod["status"]["containerStatuses"]
    states = {status["name"]: next(iter(status["state"].values())) for status in statuses}
    return {name: (state.get("reason"), state.get("exitCode")) for name, state in states.items()}


def conditions(pod):
    return {c["type"]: (c["status"], c.get("reason")) for c in pod["status"]["conditions"]}


def reach(kube, phase, name="p"):
    return kube.eventually(f"pod/{name}", ".status.phase", equals=phase, within=SOON)


def ready(kube):
    return kube.eventually("pod/p", '.status.conditions[?(@.type=="Ready")].status', equals="True", within=SOON)


def test_start(kube):
    start(kube)
    pod = ready(kube)
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    assert conditions(pod) == dict.fromkeys(kinds, ("True", None))
    assert pod["status"]["podIP"]
    assert phases(kube) == ["Pending", "Running"]


@pytest.mark.parametrize(
    ("code", "phase", "reason", "unready"),
    [(0, "Succeeded", "Completed", "PodCompleted"), (3, "Failed", "Error", "PodFailed")],
)
def test_finish(kube, code, phase, reason, unready):
    start(kube, containers=[container("main", sh(f"exit {code}"))], restartPolicy="Never")
    pod = reach(kube, phase)
    assert endings(pod) == {"main": (reason, code)}
    assert conditions(pod)["Ready"] == ("False", unready)


def test_failing_container_is_restarted_in_a_running_pod(kube):
    start(kube, containers=[container("main", ["false"])], restartPolicy="OnFailure")
    kube.eventually(
        "pod/p", ".status.containerStatuses[0].state.waiting.reason", equals="CrashLoopBackOff", within=SOON
    )
    assert phases(kube) == ["Pending", "Running"]


@pytest.mark.parametrize(
    ("command", "grace", "phase", "ending"),
    [(SERVE, 30, "Succeeded", ("Completed", 0)), (["sleep", "3600"], 1, "Failed", ("Error", 137))],
    ids=["obeys-sigterm", "ignores-sigterm"],
)
def test_graceful_delete(kube, command, grace, phase, ending):
    start(kube, grace=grace, containers=[container("main", command)])
    ready(kube)
    kube.delete("pod/p")
    kube.eventually("pod/p", exists=False, within=SOON)
    assert phases(kube) == ["Pending", "Running", phase]
    assert endings(kube.changes("pod/p")[-1].object) == {"main": ending}


def rejection(kube, name="p"):
    status = reach(kube, "Failed", name)["status"]
    kube.eventually(
        "events", lambda events: ("Warning", status["reason"]) in {(e["type"], e["reason"]) for e in events}
    )
    return status["reason"], status["message"].partition(", used")[0]


@pytest.mark.parametrize(("resource", "amount"), [("cpu", 999_000), ("memory", 10**15), ("ephemeral-storage", 10**15)])
def test_rejection(kube, resource, amount):
    requests = {resource: f"{amount}m" if resource == "cpu" else amount}
    start(kube, containers=[container("main", SERVE, resources={"requests": requests})])
    message = f"Pod was rejected: Node didn't have enough resource: {resource}, requested: {amount}"
    assert rejection(kube) == (f"OutOf{resource}", message)
    assert phases(kube) == ["Pending", "Failed"]


def test_rejection_for_the_number_of_pods(kube):
    # Pods that wait for a volume take a place without starting a container, which keeps this quick on kind.
    waits = [{"name": "missing", "configMap": {"name": "missing"}}]
    mount = container("main", SERVE, volumeMounts=[{"name": "missing", "mountPath": "/missing"}])
    node = kube.nodes[0]
    taken = sum(pod["spec"].get("nodeName") == node for pod in kube.list("pods", namespace="*"))
    for number in range(int(kube.get(f"node/{node}")["status"]["allocatable"]["pods"]) - taken):
        start(kube, f"filler-{number}", containers=[mount], volumes=waits)
    start(kube)
    assert rejection(kube) == ("OutOfpods", "Pod was rejected: Node didn't have enough resource: pods, requested: 1")


def test_large_init_container_counts(kube):
    start(kube, initContainers=[container("init", ["true"], resources={"requests": {"cpu": 999}})])
    assert rejection(kube)[0] == "OutOfcpu"


def test_init_container_runs_first(kube):
    start(kube, initContainers=[container("init", ["sleep", "3600"])], grace=1)
    pod = kube.eventually("pod/p", ".status.initContainerStatuses[0].state.running", within=SOON)
    assert (pod["status"]["phase"], endings(pod)["main"]) == ("Pending", ("PodInitializing", None))
    assert conditions(pod)["Initialized"] == ("False", "ContainersNotInitialized")


def test_failed_init_container_fails_the_pod(kube):
    start(kube, initContainers=[container("init", sh("exit 2"))], restartPolicy="Never")
    assert endings(reach(kube, "Failed")) == {"init": ("Error", 2), "main": ("PodInitializing", None)}
    assert phases(kube) == ["Pending", "Failed"]


def test_sidecar_is_stopped_and_does_not_decide_the_phase(kube):
    inits = [container("sidecar", ["sleep", "3600"], restartPolicy="Always"), container("init", ["true"])]
    start(kube, grace=1, initContainers=inits, containers=[container("main", ["true"])], restartPolicy="Never")
    done = ("Completed", 0)
    assert endings(reach(kube, "Succeeded")) == {"sidecar": ("Error", 137), "init": done, "main": done}
