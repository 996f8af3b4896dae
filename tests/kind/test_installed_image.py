"""An operator from its image, as a real pod. The image is built here, from greeter/."""

import os
import subprocess
import tarfile
from pathlib import Path

import pytest
from shipped import COMMAND, manifests
from support import configmap

from unkind import ApiError, Inconclusive, UsageError, faults
from unkind.clusters.kind.engine import Engine
from unkind.tools import golang

OWN = {"namespace": "system", "selector": "app=greeter"}


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder, engine, name = tmp_path_factory.mktemp("image"), Engine.find(), "unkind-greeter:test"
    build = [golang.find_go(), "build", "-o", folder / "manager", Path(__file__).with_name("greeter") / "main.go"]
    subprocess.run(build, env={**os.environ, "CGO_ENABLED": "0"}, check=True)
    with tarfile.open(folder / "root.tar", "w") as archive:
        archive.add(folder / "manager", "manager")
    engine.run("import", folder / "root.tar", name)
    yield name
    engine.run("rmi", name)


@pytest.fixture
def kube(lab):
    return lab.cluster(real_kubelet=True)


def from_image(image):
    def edit(obj):
        if obj["kind"] == "Deployment":
            spec = obj["spec"]["template"]["spec"]
            manager = spec["containers"][-1] | {"image": image, "imagePullPolicy": "Always"}
            manager["readinessProbe"] |= {"initialDelaySeconds": 0, "periodSeconds": 1}
            spec["containers"] = [manager]

    return edit


def install(lab, kube, image, *args, replicas=1, **options):
    source = manifests(replicas=replicas, args=args)
    return lab.install(source, kube, namespace="system", edit=from_image(image), **options)


def ask(kube, name):
    kube.apply(configmap(name, {"greet": "me"}))


def greeting(kube, name):
    return kube.eventually(f"cm/to-{name}", within="30s")["data"]


def test_every_kind_of_fault_reaches_it(lab, kube, image):
    operator = install(lab, kube, image, env={"TONE": "warm"})
    with pytest.raises(ApiError, match="denied the request"):
        ask(kube, "rude")
    with operator.webhook().inject(faults.reset()), pytest.raises(ApiError, match="failed calling webhook"):
        ask(kube, "unheard")
    with operator.inject(faults.fail_request(verb="create", name="to-request", times=1)):
        ask(kube, "request")
        [pod] = kube.list("pods", **OWN)
        assert greeting(kube, "request") == {"by": pod["metadata"]["name"], "tone": "warm"}
    for fault in (faults.hold_watch(resource="configmaps"), faults.partition(), faults.freeze()):
        with operator.inject(fault):
            kube.apply(configmap(fault.kind))
            kube.patch(f"cm/{fault.kind}", {"metadata": {"labels": {"greet": "me"}}})  # past the webhook
            kube.consistently(f"cm/to-{fault.kind}", exists=False, for_="500ms")
        greeting(kube, fault.kind)

    with operator.inject(faults.crash_after(verb="create", name="to-crash")) as crash:
        ask(kube, "crash")
        crash.wait()
    operator.wait_for_ready()
    operator.stop()
    first, second = operator.log.split("starting\n")[1:]
    assert first.endswith("greeting crash\n")
    assert "stopping\n" in second
    assert [replica.name for replica in operator.replicas] == ["operator"]


def test_replicas_that_dial_the_apiserver_by_name_have_a_link_each(lab, kube, image):
    operator = install(lab, kube, image, "--server=kubernetes.default.svc", replicas=2)
    first, second = operator.replicas
    with first.inject(faults.hold_request(verb="create")) as hold:
        ask(kube, "a")
        hold.wait()
        survivor = greeting(kube, "a")["by"]
        assert second.wait_for_request(verb="create").status == 201

    kube.delete(f"pod/{survivor}", namespace="system")
    kube.eventually(f"pod/{survivor}", exists=False, namespace="system")
    assert second.wait_for_exit() == 0
    operator.wait_for_ready()
    assert (first.log.count("stopping"), second.log.count("stopping")) == (0, 1)


def test_an_exit_has_its_code_and_its_last_words(lab, kube, image):
    operator = install(lab, kube, image, on_exit="ignore")
    with pytest.raises(ApiError, match="failed calling webhook"):
        ask(kube, "fatal")
    assert operator.wait_for_exit() == 3
    assert "last words\n" in operator.log


def test_a_restart_waits_for_its_service_account_and_rotation_is_refused(lab, kube, image):
    operator = install(lab, kube, image)
    with pytest.raises(UsageError, match="runs from its image"):
        operator.rotate_token()
    kube.delete("sa/greeter", namespace="system")
    operator.restart()
    kube.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "greeter", "namespace": "system"}})
    operator.wait_for_ready()
    ask(kube, "a")
    greeting(kube, "a")


def test_an_image_that_is_nowhere_is_named(lab, kube, image):
    operator = install(lab, kube, image)
    with pytest.raises(Inconclusive, match="was not ready"):
        operator.upgrade(edit=from_image("localhost/unkind-absent"), within="1s")
    kube.eventually("pods", lambda pods: "ErrImagePull" in str(pods) or "ImagePullBackOff" in str(pods), **OWN)
    with pytest.raises(Inconclusive, match="cannot get the image localhost/unkind-absent"):
        operator.wait_for_ready(within="1s")


def test_a_host_program_has_its_webhook_on_kind_too(lab, kube):
    operator = lab.install(manifests(), kube, command=COMMAND, namespace="system")
    with pytest.raises(ApiError, match="denied the request"):
        ask(kube, "rude")
    with operator.webhook().inject(faults.reset()), pytest.raises(ApiError, match="failed calling webhook"):
        ask(kube, "unheard")
    ask(kube, "a")
    assert greeting(kube, "a")["greeting"] == "hello"


def test_its_webhook_takes_a_request_fault_and_keeps_its_stale_certificate(lab, kube, image):
    operator = install(lab, kube, image)
    webhook = operator.webhook()
    ask(kube, "opens-a-connection")
    with webhook.inject(faults.fail_request(verb="create", name="struck")):
        with pytest.raises(ApiError, match="injected by the fault"):
            ask(kube, "struck")
        ask(kube, "spared")
        webhook.renew_certificate()
        with pytest.raises(ApiError, match="certificate signed by unknown authority"):
            ask(kube, "stale")
    operator.restart()
    operator.wait_for_ready()
    ask(kube, "renewed")
