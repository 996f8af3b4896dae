"""The existing back end, against one of our own clusters."""

import json

import pytest
from runs import another_lab, new_shared
from support import configmap, crd, script, widget

from unkind import UsageError, faults
from unkind.settings import Settings


@pytest.fixture
def kubeconfig(kube, tmp_path):
    """Its current context leads nowhere, so a back end that used it would fail."""
    path = tmp_path / "kubeconfig"
    path.write_text(json.dumps({**json.loads(kube.kubeconfig.read_text()), "current-context": "production"}))
    return path


@pytest.fixture
def visit(kubeconfig, tmp_path):
    with new_shared(backend="existing", kubeconfig=kubeconfig, context="unkind") as shared:
        yield lambda: another_lab(shared, tmp_path)


def test_it_deletes_what_it_made_and_nothing_else(kube, visit):
    kube.apply(configmap("theirs"), configmap("updated"))
    with visit() as lab:
        guest = lab.cluster()
        guest.apply(crd(), {**widget("w"), "metadata": {"name": "w", "finalizers": ["test.unkind.dev/mine"]}})
        guest.apply(configmap("mine"), configmap("updated", key="new"), configmap("replaced"))
        operator = lab.controller(script("api.request('POST', CONFIGMAPS, configmap('made'))"), guest, start=False)
        with operator.inject(faults.delay_request("1ms", verb="create")):
            operator.start()
            guest.eventually("configmap/made")
        kube.delete("configmap/replaced")
        kube.apply(configmap("replaced"), configmap("meanwhile"))
    left = {item["metadata"]["name"] for item in kube.list("configmaps")}
    assert left == {"kube-root-ca.crt", "theirs", "updated", "replaced", "meanwhile"}
    assert kube.list("crds") == []


def test_it_refuses_what_it_cannot_undo(visit):
    with visit() as lab:
        guest = lab.cluster()
        for part in ("etcd", "kube-apiserver", "kube-scheduler", "node"):
            with pytest.raises(UsageError, match="could not undo"):
                guest.component(part)
        with pytest.raises(UsageError, match="has one cluster"):
            lab.cluster()


def test_it_must_be_named_in_full(kubeconfig, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
    for given in ({}, {"context": "unkind"}, {"kubeconfig": kubeconfig}):
        with pytest.raises(UsageError, match="never assumes a cluster"):
            Settings.resolve({"backend": "existing", **given}.get)
    with (
        new_shared(backend="existing", kubeconfig=kubeconfig, context="unkin") as shared,
        pytest.raises(UsageError, match="Did you mean 'unkind'"),
        another_lab(shared, tmp_path) as lab,
    ):
        lab.cluster()
