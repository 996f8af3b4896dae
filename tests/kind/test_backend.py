"""The kind back end. These need an engine: see `make test-kind`."""

import re
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from objects import pod_spec
from processes import descendants
from runs import another_lab, new_shared

from unkind import UsageError, Violation
from unkind.clusters.kind import node_image, ownership
from unkind.clusters.kind.engine import Engine
from unkind.run.backends import Backends
from unkind.settings import Settings
from unkind.system.background import poll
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
    with new_shared(backend="kind", kubernetes=lab.kubernetes, keep=True, kind_config=config) as shared:
        with pytest.raises(Violation), another_lab(shared, tmp_path) as inner:
            kube = inner.cluster()
            assert len(kube.list("nodes", selector="mine=ok")) == 1
            kube.apply(pod(["echo", "last words"]))
            kube.eventually("pod/p", ".status.phase", equals="Succeeded", within="60s")
            kube.eventually("pod/absent", within=0)
        [directions] = shared.close()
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


def test_clean_after_sigkill_removes_our_containers_and_no_others(lab, tmp_path):
    engine, image, bystander = Engine.find(), node_image.image_name(lab.kubernetes), "unkind-0000beef-control-plane"
    (tmp_path / "test_it.py").write_text("def test_it(lab):\n    lab.cluster()\n")

    def containers():
        return set(engine.run("ps", "--all", "--format={{.Names}}").split())

    engine.run("create", f"--name={bystander}", "--label=io.x-k8s.kind.cluster=unkind-0000beef", image)
    try:
        before = containers()
        command = [UNKIND.with_name("pytest"), "--unkind-backend=kind", f"--unkind-kubernetes={lab.kubernetes}"]
        with subprocess.Popen(command, cwd=tmp_path) as session:
            try:
                [node] = poll(lambda: containers() - before, 120, lambda: "kind made no container")
                poll(lambda: node in engine.run("ps", "--format={{.Names}}"), 120, lambda: "it never started")
                helpers = descendants(session.pid)
            finally:
                session.kill()
        poll(lambda: not any(Path(f"/proc/{pid}/cwd").exists() for pid in helpers), 60, lambda: "a process stayed")
        assert node.removesuffix("-control-plane") in subprocess.check_output([UNKIND, "clean"], text=True)
        assert containers() == before
    finally:
        engine.run("rm", "--volumes", bystander)
