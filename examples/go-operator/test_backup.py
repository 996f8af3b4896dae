"""The report: "now and then a ConfigMap gets two backups". Needs Go."""

import subprocess
from pathlib import Path

import pytest

from unkind import faults

HERE = Path(__file__).parent
SOURCE = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "labels": {"backup": "wanted"}}}


@pytest.fixture(scope="session")
def manager(tmp_path_factory):
    binary = tmp_path_factory.mktemp("bin") / "manager"
    subprocess.run(["go", "build", "-o", binary, "."], cwd=HERE, check=True)
    return str(binary)


def back_up_with_a_lost_reply(lab, *command):
    kube = lab.cluster()
    kube.apply(HERE / "rbac.yaml")
    operator = lab.controller([*command, "--kubeconfig=$(KUBECONFIG)"], kube, service_account="backup")
    kube.always("one-backup", "configmaps", selector="backup-of=settings", count={"max": 1})
    with operator.inject(faults.lose_response(verb="create", resource="configmaps")):
        kube.create(SOURCE)
        kube.eventually("configmap/settings", ".metadata.labels.backup", equals="done")


def test_buggy(lab, manager):
    with lab.expect_violation("one-backup"):
        back_up_with_a_lost_reply(lab, manager)


def test_fixed(lab, manager):
    back_up_with_a_lost_reply(lab, manager, "--fixed")
