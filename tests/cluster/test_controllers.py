"""Starting, ending and freezing controllers, and who they are to the apiserver."""

import os
import re
from pathlib import Path

import pytest
from runs import play_steps
from support import CONFIGMAPS, HandClient, configmap, script

from unkind import UsageError, faults
from unkind.report.text import render

ECHO = """
print("started")
for line in api.request("GET", CONFIGMAPS + "?watch=1&labelSelector=ping", preload_content=False, timeout=None):
    api.create("pong-" + json.loads(line)["object"]["metadata"]["name"])
"""


def test_logs_are_kept_through_restarts(lab, kube):
    operator = lab.controller(script(ECHO), kube)
    pids = set()
    for end in (operator.restart, lambda: (operator.stop(), operator.start()), operator.kill):
        operator.wait_for_request(verb="watch")
        pids.add(operator.pid)
        end()
    assert (len(pids), operator.pid) == (3, None)
    assert operator.log == "started\n" * 3
    assert not any(Path(f"/proc/{pid}").exists() for pid in pids)


@pytest.mark.parametrize(("fault", "starts"), [(faults.kill(), 2), (faults.freeze(), 1)], ids=["kill", "freeze"])
def test_process_fault_stops_work_until_it_is_healed(lab, kube, fault, starts):
    operator = lab.controller(script(ECHO), kube)
    operator.wait_for_request(verb="watch")
    with operator.inject(fault):
        kube.apply(configmap("a", {"ping": "1"}))
        kube.consistently("configmap/pong-a", exists=False, for_="300ms")
    kube.eventually("configmap/pong-a")
    assert operator.log.count("started") == starts


def test_on_exit_restart(lab, kube):
    lab.controller(
        script("time.sleep(600) if api.create('a').status == 409 and api.create('b') else exit(3)"),
        kube,
        on_exit="restart",
    )
    kube.eventually("configmap/b")


def test_rbac_applies_to_a_service_account(lab, kube):
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "reader"}}
    kube.apply(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "reader"}},
        {**rbac, "kind": "Role", "rules": [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}]},
        {
            **rbac,
            "kind": "RoleBinding",
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reader"},
            "subjects": [{"kind": "ServiceAccount", "name": "reader", "namespace": "default"}],
        },
    )
    code = "print(api.request('GET', CONFIGMAPS).status, api.create('a').json()['message'])"
    operator = lab.controller(script(code), kube, service_account="reader")
    assert operator.wait_for_exit() == 0
    assert operator.log.startswith('200 configmaps is forbidden: User "system:serviceaccount:default:reader"')


def test_nobody_gets_in_without_credentials(kube, operator):
    for kubeconfig in (operator.kubeconfig, kube.kubeconfig):
        stranger = HandClient(kubeconfig)
        for authorization in ("", "Bearer ", "Bearer guess"):
            assert stranger.request("GET", CONFIGMAPS, headers={"Authorization": authorization}).status == 401
        assert kubeconfig.stat().st_mode & 0o077 == 0
        stranger.close()


def test_a_controller_that_reads_the_home_kubeconfig_still_gets_ours(lab, kube):
    operator = lab.controller(script("HandClient(os.path.expanduser('~/.kube/config')).create('a')"), kube)
    assert operator.wait_for_exit() == 0
    assert len(operator.requests(verb="create")) == 1


def test_missing_program_is_refused_at_once(lab, kube, tmp_path):
    with pytest.raises(UsageError, match=r"'bin/manager' is not in .* Build it"):
        lab.controller(["bin/manager"], kube)
    (tmp_path / "run.sh").touch()
    with pytest.raises(UsageError, match=r"chmod \+x"):
        lab.controller([f".{os.sep}run.sh"], kube, cwd=tmp_path)


def test_a_stop_tells_when_it_needed_sigkill(lab):
    listens = "api.revision(); time.sleep(600)"
    deaf = f"import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); {listens}"

    def stop(name, within):
        return [
            {"start": name},
            {"await": {"controller": name, "request": {"verb": "list"}}},
            {"stop": {"controller": name, "within": within, "check": f"{name}-leaves"}},
        ]

    controllers = {"polite": {"command": script(listens)}, "deaf": {"command": script(deaf)}}
    with lab.expect_violation("deaf-leaves"):
        play_steps(lab, *stop("polite", "30s"), *stop("deaf", "100ms"), controllers=controllers)
    assert re.search(r"by force\n  deaf at \S+ it needed SIGKILL 100ms after SIGTERM\n\n", render(lab._run.history))
