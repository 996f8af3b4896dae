"""Rotating and revoking tokens, and the new token of each start."""

import json
import sys
from pathlib import Path

import pytest
from apiclient import CONFIGMAPS
from shipped import COMMAND, RBAC, manifests, obj
from support import HandClient, configmap, script

from unkind import UsageError, faults
from unkind.runners.container import tokens
from unkind.system.background import poll

ACCOUNT = obj("v1", "ServiceAccount", "app")
BINDING = obj(
    f"{RBAC}/v1",
    "ClusterRoleBinding",
    "app",
    roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
    subjects=[{"kind": "ServiceAccount", "name": "app", "namespace": "default"}],
)


def mounted_token(controller):
    """/var/run is an absolute link, which would lead out of the program's root."""
    folder = Path("/var/run").resolve() / "secrets/kubernetes.io/serviceaccount"
    return Path(f"/proc/{controller.pid}/root{folder}/token").read_text()


def kubeconfig_token(link):
    return json.loads(link.kubeconfig.read_text())["users"][0]["user"]["token"]


def answer_to(link, token):
    client = HandClient(link.kubeconfig)
    try:
        return client.request("GET", CONFIGMAPS, headers={"Authorization": f"Bearer {token}"})
    finally:
        client.close()


def statuses(link, *tokens):
    return [answer_to(link, token).status for token in tokens]


def sleeper(lab, kube, **options):
    return lab.controller([sys.executable, "-c", "import time; time.sleep(600)"], kube, **options)


def see_it_rotate(lab, link, read):
    first = read(link)
    with pytest.raises(UsageError, match="no old token"):
        link.revoke_old_tokens()
    link.rotate_token(keep_old=True)
    second = read(link)
    assert statuses(link, first, second) == [200, 200]  # and so the apiserver's cache has both
    link.revoke_old_tokens()
    assert statuses(link, first, second) == [401, 200]
    link.rotate_token()
    third = read(link)
    assert statuses(link, first, second, third) == [401, 401, 200]
    refusal = answer_to(link, second)
    assert refusal.json()["reason"] == "Unauthorized" and refusal.headers["Audit-Id"]
    link.wait_for_request(status=401, nth=4)
    assert lab._run.journal.redactor.text(third) != third


def test_each_way_of_logging_in_rotates(lab, kube):
    kube.apply(ACCOUNT, BINDING)
    for account in (None, "app"):
        see_it_rotate(lab, sleeper(lab, kube, service_account=account), kubeconfig_token)
        see_it_rotate(lab, sleeper(lab, kube, service_account=account, in_cluster=True), mounted_token)


def test_an_open_watch_and_an_edit_of_the_kubeconfig_outlive_the_token(kube, operator, api):
    watch = api.watch()
    operator.kubeconfig.write_text(operator.kubeconfig.read_text().replace('"default"', '"mine"'))
    with operator.kubeconfig.open() as being_read:
        operator.link(kube).rotate_token()
        assert api.token in being_read.read()
    assert '"mine"' in operator.kubeconfig.read_text() and operator.kubeconfig.stat().st_mode & 0o077 == 0
    assert api.create("refused").status == 401
    kube.apply(configmap("a"))
    assert watch.next() == ("ADDED", "a")
    with pytest.raises(UsageError, match="True or False"):
        operator.rotate_token(keep_old="1m")


def test_an_installed_operator_rotates_in_each_replica_and_at_a_restart(lab, kube):
    options = {"command": COMMAND, "namespace": "system", "on_exit": "ignore", "start": False}
    operator = lab.install(manifests(replicas=2), kube, **options)
    with pytest.raises(UsageError, match="no pod that has started"):
        operator.rotate_token()
    operator.start()
    old = [mounted_token(replica) for replica in operator.replicas]
    operator.rotate_token(keep_old=True)
    for replica in operator.replicas:
        replica.wait_for_request(resource="leases", nth=len(replica.requests(resource="leases")) + 3)
    operator.revoke_old_tokens()
    for replica, token in zip(operator.replicas, old, strict=True):
        assert statuses(replica, token, mounted_token(replica)) == [401, 200]

    first = operator.replicas[0]
    before = mounted_token(first)
    first.restart()
    assert mounted_token(first) != before
    kube.delete("sa/greeter", namespace="system")
    first.restart()
    first.wait_for_request(resource="leases", status=(200, 401))  # the apiserver may remember its token
    with pytest.raises(UsageError, match="no ServiceAccount system/greeter"):
        operator.rotate_token()

    for pod in kube.list("pods", namespace="system"):
        kube.delete(f"pod/{pod['metadata']['name']}", namespace="system")
    kube.eventually("pods", count=0, namespace="system")
    poll(lambda: len(operator.replicas) == 1 and not operator.pid, 20, lambda: "A replica stayed.")
    operator.restart()  # returns, although no pod can be made
    kube.apply(obj("v1", "ServiceAccount") | {"metadata": {"name": "greeter", "namespace": "system"}})
    operator.wait_for_request(resource="leases")


def test_each_start_gets_a_new_token_as_soon_as_there_can_be_one(lab, kube):
    kube.apply(ACCOUNT, BINDING)
    plain, late = sleeper(lab, kube), sleeper(lab, kube, service_account="app", start=False)
    pod = sleeper(lab, kube, service_account="app", in_cluster=True)
    seen = [kubeconfig_token(plain), mounted_token(pod)]
    for each in (plain, pod):
        each.restart()
    assert not {kubeconfig_token(plain), mounted_token(pod)} & set(seen)
    assert statuses(plain, seen[0]) == [200]

    def is_replaced(old):
        return poll(lambda: mounted_token(pod) != old, 20, lambda: "The old token stayed.")

    old = mounted_token(pod)
    with kube.component("kube-apiserver").inject(faults.freeze()):
        pod.restart()
        late.start()
        assert mounted_token(pod) == old
        with pytest.raises(UsageError, match="Heal it first"):
            pod.rotate_token()
    assert is_replaced(old) and statuses(late, kubeconfig_token(late)) == [200]

    old = mounted_token(pod)
    kube.delete("sa/app")
    pod.restart()
    kube.apply(ACCOUNT)
    assert is_replaced(old) and statuses(pod, mounted_token(pod)) == [200]
    with pytest.raises(UsageError, match="no ServiceAccount default/absent"):
        sleeper(lab, kube, service_account="absent", allow_idle=True)


def test_a_token_is_renewed_before_it_expires(lab, kube, monkeypatch):
    monkeypatch.setattr(tokens, "_RENEWED_AFTER", 0)
    kube.apply(ACCOUNT, BINDING)
    pod = sleeper(lab, kube, service_account="app", in_cluster=True)
    old = mounted_token(pod)
    poll(lambda: mounted_token(pod) != old, 20, lambda: "The old token stayed.")
    assert statuses(pod, old, mounted_token(pod)) == [200, 200]


@pytest.mark.parametrize(
    ("awaits_work", "verdict", "words"),
    [(True, "fail", "got 401 after its old token was revoked"), (False, "inconclusive", "kept using a revoked token")],
)
def test_a_controller_that_is_locked_out_from_the_start(judged, awaits_work, verdict, words):
    def test(lab):
        kube = lab.cluster()
        operator = sleeper(lab, kube)
        api = HandClient(operator.kubeconfig)
        operator.rotate_token()
        api.create("a")
        api.close()
        if awaits_work:
            kube.eventually("cm/a", within="100ms")

    outcome = judged(test)
    assert outcome.verdict == verdict and words in outcome.message, outcome.message


@pytest.mark.parametrize(
    ("restarts", "has_a_check", "verdict"),
    [(True, False, "pass"), (True, True, "inconclusive"), (False, False, "inconclusive")],
)
def test_logging_in_again_proves_that_and_no_more(judged, restarts, has_a_check, verdict):
    def test(lab):
        kube = lab.cluster()
        operator = lab.controller(script("api.request('GET', '/api'); time.sleep(600)"), kube)
        if has_a_check:
            kube.always("no-jobs", "jobs", count=0)
        if restarts:
            operator.restart()
        operator.wait_for_request(check="logs-in")

    outcome = judged(test)
    assert outcome.verdict == verdict, outcome.message
