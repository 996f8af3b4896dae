"""One set of cases for the simulated node and the real kubelet, which must give the same phases and reasons."""

import contextlib
import itertools
from datetime import datetime

import pytest
from objects import pod_spec
from support import configmap

from unkind import ApiError, UsageError

SERVE = ["sh", "-c", "trap 'exit 0' TERM; sleep 3600 & wait"]
SOON = "60s"
READY = '.status.conditions[?(@.type=="Ready")].status'
FIRST = ".status.containerStatuses[0]"


def container(name, command, **fields):
    return {**pod_spec(command)["containers"][0], "name": name, **fields}


def sh(text):
    return ["sh", "-c", text]


def start(kube, name="p", grace=5, metadata=None, **spec):
    spec = {**pod_spec(), "nodeName": kube.nodes[0], "terminationGracePeriodSeconds": grace, **spec}
    kube.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **(metadata or {})}, "spec": spec})


def phases(kube, name="p"):
    return [phase for phase, _ in itertools.groupby(c.object["status"]["phase"] for c in kube.changes(f"pod/{name}"))]


def endings(pod):
    statuses = pod["status"].get("initContainerStatuses", []) + pod["status"]["containerStatuses"]
    states = {status["name"]: next(iter(status["state"].values())) for status in statuses}
    return {name: (state.get("reason"), state.get("exitCode")) for name, state in states.items()}


def conditions(pod):
    return {c["type"]: (c["status"], c.get("reason")) for c in pod["status"]["conditions"]}


def reach(kube, phase, name="p"):
    return kube.eventually(f"pod/{name}", ".status.phase", equals=phase, within=SOON)


def ready(kube, name="p", state="True"):
    return kube.eventually(f"pod/{name}", READY, equals=state, within=SOON)


def gone(kube, name="p"):
    """Its last state."""
    kube.eventually(f"pod/{name}", exists=False, within=SOON)
    return kube.changes(f"pod/{name}")[-1].object


def message(pod, kind):
    return next(c.get("message") for c in pod["status"]["conditions"] if c["type"] == kind)


def told(kube, name, reason, text):
    def is_there(events):
        return (name, reason, text) in {(e["involvedObject"]["name"], e["reason"], e["message"]) for e in events}

    kube.eventually("events", is_there, within=SOON)


def pre_stop(name, hook, command=SERVE, **fields):
    return container(name, command, lifecycle={"preStop": hook}, **fields)


def seconds_to_stop(pod):
    """By the pod's own record, which is in whole seconds."""
    metadata, status = pod["metadata"], pod["status"]
    asked = datetime.fromisoformat(metadata["deletionTimestamp"]).timestamp() - metadata["deletionGracePeriodSeconds"]
    return {
        each["name"]: datetime.fromisoformat(each["state"]["terminated"]["finishedAt"]).timestamp() - asked
        for each in status.get("initContainerStatuses", []) + status["containerStatuses"]
    }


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


def test_a_deleted_pod_runs_until_its_containers_have_stopped(kube):
    slowly = sh("trap 'sleep 2; exit 3' TERM; sleep 3600 & wait")
    nap, sidecar = {"sleep": {"seconds": 2}}, container("sidecar", SERVE, restartPolicy="Always")
    start(kube, "hook", 30, containers=[pre_stop("main", nap), container("quick", SERVE)], initContainers=[sidecar])
    start(kube, "exec", 30, containers=[pre_stop("main", {"exec": {"command": sh("sleep 2")}})])
    start(kube, "trap", 30, containers=[container("main", slowly)])
    start(kube, "long-hook", 2, containers=[pre_stop("main", {"exec": {"command": ["sleep", "3600"]}})])
    start(kube, "long-trap", 2, containers=[container("main", sh("trap 'sleep 99; exit' TERM; sleep 3600 & wait"))])
    start(kube, "hurried", 30, containers=[container("main", sh("trap 'sleep 3; exit 0' TERM; sleep 3600 & wait"))])
    done = ("Completed", 0)
    expected = {
        "hook": ("Succeeded", {"main": done, "quick": done, "sidecar": done}),
        "exec": ("Succeeded", {"main": done}),
        "trap": ("Failed", {"main": ("Error", 3)}),
        "long-hook": ("Succeeded", {"main": done}),  # SIGTERM still comes before SIGKILL
        "long-trap": ("Failed", {"main": ("Error", 137)}),
        "hurried": ("Succeeded", {"main": done}),  # a shorter grace period comes too late
    }
    before = {name: ready(kube, name)["status"] for name in expected}
    for name in expected:
        kube.delete(f"pod/{name}")
    told(kube, "hurried", "Killing", "Stopping container main")
    with contextlib.suppress(ApiError):  # on a slow machine it has gone
        kube.delete("pod/hurried", grace_period=1)
    for name, (phase, ends) in expected.items():
        pod = gone(kube, name)
        assert (name, phases(kube, name), endings(pod)) == (name, ["Pending", "Running", phase], ends)
        unready = ("False", "PodCompleted" if phase == "Succeeded" else "PodFailed")
        assert conditions(pod) == {
            "PodReadyToStartContainers": ("False", None),
            "Initialized": ("True", "PodCompleted" if phase == "Succeeded" else None),
            "Ready": unready,
            "ContainersReady": unready,
            "PodScheduled": ("True", None),
        }
        leaving = [c.object for c in kube.changes(f"pod/{name}") if "deletionTimestamp" in c.object["metadata"]]
        assert leaving[0]["status"] == before[name]
        lengths = seconds_to_stop(pod | {"metadata": leaving[0]["metadata"]})
        assert min(length for container, length in lengths.items() if container != "quick") >= 2
        # No container's end shows before the last one's.
        assert all(len({code is None for _, code in endings(each).values()}) == 1 for each in leaving)


def test_a_finalizer_keeps_a_stopped_pod_and_force_does_not_wait(kube):
    kept = {"finalizers": ["test.unkind.dev/keep"]}
    start(kube, "kept", metadata=kept, containers=[container("main", SERVE)])
    start(kube, "forced-but-kept", metadata=kept, containers=[container("main", SERVE)])
    start(kube, "forced", 30, containers=[pre_stop("main", {"sleep": {"seconds": 3}})])
    for name, grace in (("kept", None), ("forced-but-kept", 0), ("forced", 0)):
        ready(kube, name)
        kube.delete(f"pod/{name}", grace_period=grace)
    assert gone(kube, "forced")["status"]["phase"] == "Running"
    for name in ("kept", "forced-but-kept"):
        reach(kube, "Succeeded", name)
        kube.eventually(f"pod/{name}", ".metadata.deletionGracePeriodSeconds", equals=0, within=SOON)
        kube.patch(f"pod/{name}", {"metadata": {"finalizers": None}})
        gone(kube, name)


def test_a_status_that_another_has_changed_is_repaired_and_gates_count(kube):
    def write(kind, state):
        change = {"status": {"conditions": [{"type": kind, "status": state}]}}
        kube._recorded.client.patch("pod/p", change, "default", "status", strategic=True)

    start(kube, containers=[container("main", SERVE)], readinessGates=[{"conditionType": "example.test/open"}])
    pod = kube.eventually("pod/p", f"{FIRST}.ready", equals=True, within=SOON)
    assert conditions(pod)["Ready"] == ("False", "ReadinessGatesNotReady")
    assert message(pod, "Ready") == 'corresponding condition of pod readiness gate "example.test/open" does not exist.'
    write("example.test/open", "True")
    ready(kube)
    write("Ready", "False")  # as kube-controller-manager does when it gives a node up
    assert conditions(ready(kube))["example.test/open"] == ("True", None)
    write("example.test/open", "False")
    closed = 'the status of pod readiness gate "example.test/open" is not "True", but False'
    assert message(ready(kube, state="False"), "Ready") == closed


def test_a_container_that_fails_its_probe_makes_the_pod_unready(kube):
    def set_ready(state):
        if kube.backend == "local":
            kube.set_ready("pod/p", state, container="main")
        else:
            with pytest.raises(UsageError, match="Make the pod's own readinessProbe fail"):
                kube.set_ready("pod/p", state)
            kube.patch("pod/p", {"metadata": {"labels": {"well": str(state)}}})

    probe = {"exec": {"command": ["grep", "True", "/own/labels"]}, "periodSeconds": 1, "failureThreshold": 1}
    main = container("main", SERVE, readinessProbe=probe, volumeMounts=[{"name": "own", "mountPath": "/own"}])
    own = {"name": "own", "downwardAPI": {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]}}
    start(kube, metadata={"labels": {"well": "True"}}, containers=[main, container("other", SERVE)], volumes=[own])
    ready(kube)
    set_ready(False)
    pod = ready(kube, state="False")
    assert conditions(pod)["Ready"] == conditions(pod)["ContainersReady"] == ("False", "ContainersNotReady")
    assert message(pod, "Ready") == "containers with unready status: [main]"
    states = [(c["ready"], c["started"], c["restartCount"], *c["state"]) for c in pod["status"]["containerStatuses"]]
    assert states == [(False, True, 0, "running"), (True, True, 0, "running")]
    set_ready(True)
    ready(kube)
    assert phases(kube) == ["Pending", "Running"]


def test_a_crashed_container_is_restarted_and_then_backs_off(kube):
    start(kube, containers=[container("main", SERVE), container("other", SERVE)])
    start(kube, "once", containers=[container("main", SERVE)], restartPolicy="Never")
    ready(kube)
    kube.crash("pod/p", container="main")
    main, other = ready(kube)["status"]["containerStatuses"]
    last = main["lastState"]["terminated"]
    assert (main["restartCount"], last["exitCode"], last["reason"], other["restartCount"]) == (1, 137, "Error", 0)
    kube.crash("pod/p", container="main")
    kube.patch("pod/p", {"metadata": {"labels": {"look": "again"}}})  # a kubelet names the back-off at its next sync

    def backs_off(pod):
        main = pod["status"]["containerStatuses"][0]
        if main["restartCount"] == 2 and "running" in main["state"]:  # on a slow machine that sync comes too late
            ended, began = main["lastState"]["terminated"]["finishedAt"], main["state"]["running"]["startedAt"]
            return (datetime.fromisoformat(began) - datetime.fromisoformat(ended)).seconds >= 10
        text = f"back-off 10s restarting failed container=main pod=p_default({pod['metadata']['uid']})"
        return main["state"] == {"waiting": {"reason": "CrashLoopBackOff", "message": text}}

    kube.eventually("pod/p", backs_off, within=SOON)
    assert phases(kube) == ["Pending", "Running"]
    ready(kube, "once")
    kube.crash("pod/once")
    assert endings(reach(kube, "Failed", "once")) == {"main": ("Error", 137)}


def test_a_missing_configmap_or_secret_holds_a_pod_back(kube):
    def mounting(source):
        mount = container("main", SERVE, volumeMounts=[{"name": "v", "mountPath": "/v"}])
        return {"containers": [mount], "volumes": [{"name": "v", **source}]}

    def reading(**fields):
        return {"containers": [container("main", SERVE, **fields)]}

    def variable(kind, name, **rest):
        return [{"name": "V", "valueFrom": {f"{kind}KeyRef": {"name": name, "key": "k", **rest}}}]

    items = [{"key": "k", "path": "k"}]
    for_volumes = {
        "volume": (mounting({"configMap": {"name": "late"}}), 'configmap "late" not found'),
        "projected": (mounting({"projected": {"sources": [{"secret": {"name": "late"}}]}}), 'secret "late" not found'),
        "item": (
            mounting({"configMap": {"name": "empty", "items": items}}),
            "configmap references non-existent config key: k",
        ),
    }
    for_variables = {
        "all": (reading(envFrom=[{"secretRef": {"name": "late"}}]), 'secret "late" not found'),
        "key": (reading(env=variable("configMap", "empty")), "couldn't find key k in ConfigMap default/empty"),
    }
    kube.apply(configmap("empty"))
    for name, (spec, _) in (for_volumes | for_variables).items():
        start(kube, name, **spec)
    optional = mounting({"secret": {"secretName": "never", "optional": True}})
    optional["volumes"].append({"name": "unmounted", "configMap": {"name": "never"}})
    optional["containers"][0]["env"] = variable("configMap", "empty", optional=True)
    start(kube, "optional", **optional)
    start(kube, "deleted", **mounting({"secret": {"secretName": "never"}}))
    ready(kube, "optional")

    for name, (_, lack) in for_volumes.items():
        told(kube, name, "FailedMount", f'MountVolume.SetUp failed for volume "v" : {lack}')
        pod = kube.eventually(f"pod/{name}", f"{FIRST}.state.waiting.reason", equals="ContainerCreating", within=SOON)
        assert (pod["status"]["phase"], pod["status"].get("podIP")) == ("Pending", None)
        assert conditions(pod)["PodReadyToStartContainers"] == ("False", None)
        assert conditions(pod)["Initialized"] == ("True", None)
    for name, (_, lack) in for_variables.items():
        told(kube, name, "Failed", f"Error: {lack}")
        pod = kube.eventually(f"pod/{name}", f"{FIRST}.state.waiting.message", equals=lack, within=SOON)
        assert (pod["status"]["phase"], endings(pod)["main"]) == ("Pending", ("CreateContainerConfigError", None))
        assert pod["status"]["podIP"]

    kube.delete("pod/deleted")
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "late"}}
    kube.apply(configmap("late"), configmap("empty", k="v"), secret)
    for name in for_volumes | for_variables:
        assert ready(kube, name)["status"]["containerStatuses"][0]["restartCount"] == 0
    assert endings(gone(kube, "deleted")) == {"main": ("ContainerStatusUnknown", 137)}
    assert phases(kube, "deleted") == ["Pending", "Failed"]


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
    expected = f"Pod was rejected: Node didn't have enough resource: {resource}, requested: {amount}"
    assert rejection(kube) == (f"OutOf{resource}", expected)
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
