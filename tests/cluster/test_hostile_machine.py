"""A machine that is crowded, full or oddly set up gives a recovery or a clear error, and never a false verdict."""

import itertools
import json
import os
import shutil
import socket
import subprocess

import pytest
import yaml
from commands import BIN, command
from leaks import leaked
from processes import listeners
from support import CONFIGMAPS, script

from unkind.system import ports

NOBODY = 65534
STRANGER = """
import socket, ssl, sys, http.client, os
etcd, *private = sys.argv[2:]
for attempt in [lambda: socket.socket(socket.AF_UNIX).connect(etcd), *(lambda p=p: open(p) for p in private)]:
    try:
        attempt()
    except PermissionError:
        print("denied")
for port in sys.argv[1].split():
    connection = http.client.HTTPSConnection("127.0.0.1", int(port), context=ssl._create_unverified_context())
    try:
        connection.request("GET", %r)
        print(connection.getresponse().status)
    except ssl.SSLError:
        print("toxiproxy")
"""


def test_a_taken_port_is_passed_over(monkeypatch):
    reserved, free = ports.Port(), ports.Port()
    free.release()
    with socket.create_server((ports.LOOPBACK, 0)) as squatter:
        offers = itertools.chain([squatter.getsockname()[1], reserved.number], itertools.repeat(free.number))
        monkeypatch.setattr(ports.secrets, "choice", lambda _: next(offers))
        port = ports.Port()
    assert port.number == free.number
    for each in (port, reserved):
        each.release()


def test_everything_listens_on_loopback(operator):
    found = list(listeners())
    assert len(found) >= 4  # the apiserver, Toxiproxy and its link, and the API proxy
    assert {host for host, _ in found} == {"127.0.0.1"}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_user_reaches_neither_etcd_nor_the_apiserver(kube, operator):
    folder = kube.kubeconfig.parent
    secrets = [kube.kubeconfig, operator.kubeconfig, folder / "sa.key"]
    numbers = " ".join(str(port) for _, port in listeners())
    words = [shutil.which("python3", path=os.defpath), "-c", STRANGER % CONFIGMAPS, numbers, folder / "etcd.sock:0"]
    said = subprocess.check_output([*words, *secrets], user=NOBODY, group=NOBODY, extra_groups=[], cwd="/", text=True)
    assert said.split()[:4] == ["denied"] * 4
    assert set(said.split()[4:]) == {"401", "toxiproxy"}


def test_proxies_a_stray_kubeconfig_and_spaces_change_nothing(tmp_path, monkeypatch):
    project, temporary = tmp_path / "my operator", tmp_path / "temporary files"
    temporary.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as trap:
        address = "http://{}:{}".format(*trap.getsockname())
        stray = {"current-context": "x", "clusters": [{"name": "x", "cluster": {"server": address}}]}
        (tmp_path / "stray").write_text(json.dumps(stray | {"contexts": [{"name": "x", "context": {"cluster": "x"}}]}))
        assert command(tmp_path, "unkind", "tools")[0] == 0
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, address)
            monkeypatch.setenv(name.lower(), address)
        for name, value in {
            "KUBECONFIG": tmp_path / "stray",
            "TMPDIR": temporary,
            "NO_PROXY": "",
            "no_proxy": "",
        }.items():
            monkeypatch.setenv(name, str(value))
        assert command(tmp_path, "unkind", "init", project.name)[0] == 0
        code, output = command(project, "pytest")
        assert (code, "2 passed" in output) == (0, True), output
        trap.setblocking(False)
        with pytest.raises(BlockingIOError):
            trap.accept()


@pytest.mark.parametrize(
    ("variable", "size", "filler", "message"),
    [
        ("UNKIND_OUT", "64k", "pass", "choose another output folder"),
        ("TMPDIR", "20m", "pass", "choose another TMPDIR"),
        ("UNKIND_OUT", "2m", "open('disk/filler', 'wb').write(bytes(3 << 20))", "Free some space"),
        ("TMPDIR", "200m", "open('disk/filler', 'wb').write(bytes(200 << 20))", "choose another TMPDIR"),
    ],
    ids=["output-at-once", "temporary-at-once", "output-later", "temporary-later"],
)
def test_a_full_disk_is_not_blamed_on_the_controller(tmp_path, variable, size, filler, message):
    namespace = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*namespace, "true"]).returncode:
        pytest.skip("a small disk needs a user namespace")
    (tmp_path / "disk").mkdir()
    scenario = {
        "apiVersion": "unkind/v1",
        "kind": "Scenario",
        "steps": [{"start": "it"}, {"eventually": {"object": "cm/a"}}],
    }
    scenario["controllers"] = {"it": {"command": script(f"api.revision(); {filler}; api.create('a')")}}
    (tmp_path / "it.yaml").write_text(yaml.safe_dump(scenario))
    mounted = ["sh", "-c", f'mount -t tmpfs -o size={size} small disk && exec "$@"', "sh"]
    env = os.environ | {variable: str(tmp_path / "disk")}
    words = [*namespace, *mounted, BIN / "unkind", "run", "it.yaml", "--backend=local"]
    done = subprocess.run(
        words, cwd=tmp_path, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300
    )
    assert (done.returncode, message in done.stdout, "\nTraceback" in done.stdout) == (4, True, False), done.stdout


def test_clusters_and_requests_leak_nothing(tmp_path):
    """`make bench` does the same with fifty clusters and ten thousand requests."""
    assert {what: count for what, count in leaked(tmp_path, 2, 500).items() if count} == {}
