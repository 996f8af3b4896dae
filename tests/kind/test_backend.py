"""The kind back end. These need an engine: see `make test-kind`."""

import re
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from objects import pod_spec
from runs import another_lab, new_workshop

from unkind import UsageError, Violation
from unkind.clusters.kind import node_image, ownership
from unkind.clusters.kind.engine import Engine
from unkind.lab.backends import Backends
from unkind.settings import Settings
from unkind.tools import catalog

UNKIND = Path(sys.executable).with_name("unkind")


def pod(command, **container):
    spec = pod_spec(command, restartPolicy="Never")
    spec["containers"][0] |= container
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}


def test_auto_takes_kind_only_with_a_node_image(lab):
    image = node_image.image_name(lab.kubernetes)
    assert re.match(
        rf"backend kind \(auto: \w+ has {image}\)", Backends(Settings(kubernetes=lab.kubernetes)).describe()
    )


def test_local_image_can_be_loaded(lab, tmp_path):
    kube, engine, image = lab.cluster(real_kubelet=True), Engine.find(), "localhost/unkind-test:loaded"
    with pytest.raises(UsageError, match="Build or pull it"):
        kube.load_image("localhost/unkind-test:absent")
    engine.run("cp", f"{kube.nodes[0]}:/usr/bin/busybox", tmp_path / "true")
    with tarfile.open(tmp_path / "root.tar", "w") as archive:
        archive.add(tmp_path / "true", "true")
    engine.run("import", tmp_path / "root.tar", image)
    try:
        kube.load_image(image)
    finally:
        engine.run("rmi", image)
    kube.apply(pod(["/true"], image=image, imagePullPolicy="Never"))
    kube.eventually("pod/p", ".status.phase", equals="Succeeded", within="60s")


def test_failed_run_keeps_its_logs_and_with_keep_its_cluster(lab, tmp_path):
    config = tmp_path / "mine.yaml"
    config.write_text(
        "{kind: Cluster, apiVersion: kind.x-k8s.io/v1alpha4, nodes: [{role: control-plane, labels: {mine: ok}}]}"
    )
    with new_workshop(backend="kind", kubernetes=lab.kubernetes, keep=True, kind_config=config) as workshop:
        with pytest.raises(Violation), another_lab(workshop, tmp_path) as inner:
            kube = inner.cluster()
            assert len(kube.list("nodes", selector="mine=ok")) == 1
            kube.apply(pod(["echo", "last words"]))
            kube.eventually("pod/p", ".status.phase", equals="Succeeded", within="60s")
            kube.eventually("pod/absent", within=0)
        [directions] = workshop.close()
    logs = inner.out / "logs" / "main" / kube.nodes[0]
    assert "kubelet" in (logs / "journal.log").read_text()
    assert "last words" in next(logs.glob("pods/default_p_*/main/0.log")).read_text()

    engine, name = Engine.find(), kube.nodes[0].removesuffix("-control-plane")
    assert ownership.remove_abandoned(engine, kept_too=False) == []
    reach = [catalog.locate("kubectl", lab.kubernetes), *shlex.split(directions.splitlines()[-1])[1:]]
    assert "Completed" in subprocess.run(reach, capture_output=True, text=True, check=True).stdout

    in_use = lab.cluster()
    assert name in subprocess.run([UNKIND, "clean"], capture_output=True, text=True, check=True).stdout
    assert ownership.containers_of(engine, name) == []
    assert in_use.get("namespace/default")
