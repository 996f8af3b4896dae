"""A host program in a pod's surroundings. The pod is handed its objects, so no cluster is needed."""

import base64
import contextlib
import itertools
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from unkind.model.errors import HarnessError
from unkind.runners.host_pod import HostPod
from unkind.runners.runner import Access
from unkind.runners.sandbox.namespaces import cure
from unkind.system.background import Background, poll

SERVICE, ADDRESS = "10.96.0.1", "10.244.9.7"
VERSIONS = itertools.count(1)
SERVER = """
import socket, sys
server = socket.create_server((sys.argv[1], int(sys.argv[2])))
print("listening")
while True:
    server.accept()[0].sendall(socket.gethostname().encode())
"""


def stored(kind, name, **data):
    if kind == "Secret":
        data = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
    return {"kind": kind, "metadata": {"name": name, "resourceVersion": str(next(VERSIONS))}, "data": data}


def python(code, *arguments):
    return [sys.executable, "-c", code, *arguments]


def shell(script):
    return ["sh", "-ec", script]


class Pods:
    def __init__(self, folder, cleanup):
        self.folder, self.cleanup, self.failures = folder, cleanup, []
        self.background = Background()
        cleanup.callback(self.background.close)
        self.apiserver = self.listener()

    def listener(self):
        listener = self.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(30)
        return listener

    def make(self, words, mounts=(), *, name="op-0", env=None, cwd=None, **container):
        """Each of `mounts` is a volume and its volumeMount in one."""
        of_mount = ("mountPath", "subPath", "readOnly")
        volumes = [{"name": f"v{index}", **mount} for index, mount in enumerate(mounts)]
        container["volumeMounts"] = [{key: each[key] for key in ("name", *of_mount) if key in each} for each in volumes]
        container["env"] = container.pop("declared", [])
        pod = {
            "metadata": {"name": name, "namespace": "ops", "uid": name},
            "spec": {"containers": [{"name": "main", **container}], "volumes": volumes},
            "status": {"podIP": ADDRESS},
        }
        runner = HostPod(
            pod,
            "main",
            words,
            env=env or {},
            cwd=cwd or self.folder,
            folder=Path(tempfile.mkdtemp(dir=self.folder)),
            connection=None,
            background=self.background,
            service_address=SERVICE,
            on_failure=self.failures.append,
        )
        self.cleanup.callback(runner.close)
        return runner

    def start(self, runner):
        log = self.folder / f"{uuid.uuid4()}.log"
        access = Access(Path("unused"), f"127.0.0.1:{self.apiserver.getsockname()[1]}", b"", "", "ops")
        with log.open("wb") as output:
            process = runner.start(access, output.fileno())
        self.cleanup.callback(process.kill)
        process.log = log
        return process

    def output(self, runner):
        return finished(self.start(runner))

    def greeting(self, runner, port):
        with self.background.run(runner.dial(port)) as connection:
            connection.settimeout(30)
            return connection.recv(100).decode()


def finished(process):
    assert process.wait(60) == 0, process.log.read_text()
    return process.log.read_text().strip()


def await_line(process, line):
    poll(lambda: line in process.log.read_text(), 60, process.log.read_text)


@pytest.fixture
def pods(tmp_path):
    with contextlib.ExitStack() as cleanup:
        pods = Pods(tmp_path, cleanup)
        yield pods
    assert not pods.failures


def test_it_gets_its_containers_words_and_variables_and_no_other_way_to_a_cluster(pods, monkeypatch):
    home = pods.folder / "user"
    (home / ".kube").mkdir(parents=True)
    (home / ".kube/config").write_text("production")
    for name, value in {"HOME": home, "KUBECONFIG": "mine", "HTTPS_PROXY": "http://127.0.0.1:1", "OWN": "x"}.items():
        monkeypatch.setenv(name, str(value))
    code = f"""
import json, os, sys
print(json.dumps([sys.argv[1:], dict(os.environ), os.listdir("{home}/.kube"), os.listdir(os.environ["HOME"])]))"""
    declared = [{"name": "A", "value": "pod"}, {"name": "B", "value": "pod"}]
    container = {"command": ["/manager", "serve"], "args": ["$(A)", "$(B)", "$$(A)", "$(OWN)"]}
    runner = pods.make(python(code, "first"), env={"B": "test"}, declared=declared, **container)
    words, env, in_kube, in_home = json.loads(pods.output(runner))
    assert words == ["first", "serve", "pod", "test", "$(A)", "$(OWN)"]
    assert [env[name] for name in ("A", "B", "OWN", "HOSTNAME")] == ["pod", "test", "x", "op-0"]
    assert (env["KUBERNETES_SERVICE_HOST"], env["KUBERNETES_SERVICE_PORT"]) == (SERVICE, "443")
    assert not {"KUBECONFIG", "HTTPS_PROXY"} & set(env)
    assert in_kube == in_home == []


def test_a_proxy_that_the_container_asks_for_spares_the_apiserver(pods):
    declared = [{"name": "HTTPS_PROXY", "value": "http://127.0.0.1:1"}, {"name": "NO_PROXY", "value": "corp"}]
    direct = pods.output(pods.make(shell("echo $no_proxy"), declared=declared)).split(",")
    assert {"corp", SERVICE, "kubernetes.default.svc"} <= set(direct)


def test_volumes_appear_anywhere_and_leave_the_host_as_it_was(pods):
    new, real = f"unkind-{uuid.uuid4()}", pods.folder / "real"
    real.mkdir()
    (real / "file").write_text("host")
    places = [f"/{new}", f"/etc/{new}/deep", f"/var/run/{new}", f"{pods.folder}/{new}", f"/{new}/nested"]
    mounts = [{"mountPath": place, "configMap": {"name": "c"}} for place in places]
    mounts += [
        {"mountPath": f"/usr/{new}.txt", "subPath": "key", "configMap": {"name": "c"}},
        {"mountPath": str(real), "hostPath": {"path": str(real)}},
        {"mountPath": f"/{new}-locked", "readOnly": True, "emptyDir": {}},
    ]
    script = f"""cat {" ".join(f"{place}/key" for place in places)} /usr/{new}.txt; test -s /etc/passwd
        cd {real}; ls; echo pod > file
        for place in /{new} /{new}-locked; do touch $place/x 2>/dev/null || printf ' locked'; done"""
    runner = pods.make(shell(script), mounts)
    runner.changed(stored("ConfigMap", "c", key="v"), exists=True)
    assert pods.output(runner) == "vvvvvv locked locked"
    assert not any(map(os.path.lexists, [*places, f"/etc/{new}", f"/usr/{new}.txt"]))
    assert (real / "file").read_text() == "host"


def test_an_empty_dir_outlasts_a_life_and_hides_neither_the_program_nor_its_folder(pods):
    top = pods.folder / "top"
    for name in ("bin", "work", "other"):
        (top / name).mkdir(parents=True)
    (top / "work/input").write_text("read")
    program = top / "bin/program"
    program.write_text(f"#!/bin/sh -e\ncat input; test ! -e {top}/other; printf + >> {top}/lives; cat {top}/lives")
    program.chmod(0o755)
    mounts = [{"mountPath": str(path), "emptyDir": {}} for path in (top, top / "work/cache", pods.folder.parent)]
    runner = pods.make([str(program)], mounts, cwd=top / "work")
    assert [pods.output(runner), pods.output(runner)] == ["read+", "read++"]
    assert sorted(path.name for path in top.rglob("*")) == ["bin", "input", "other", "program", "work"]


def test_it_waits_for_a_secret_and_then_follows_it(pods):
    script = "echo started; until test -e /certs/tls; do sleep 0.01; done; cat /certs/tls"
    runner = pods.make(shell(script), [{"mountPath": "/certs", "secret": {"secretName": "s"}}])
    runner.changed(stored("Secret", "s"), exists=False)
    assert runner.obstacle() == "waits for the Secret s, which does not exist"
    runner.changed(stored("Secret", "s"), exists=True)
    assert runner.obstacle() is None
    process = pods.start(runner)
    await_line(process, "started")
    older, newer = stored("Secret", "s", tls="older"), stored("Secret", "s", tls="newer")
    runner.changed(newer, exists=True)
    assert finished(process) == "started\nnewer"
    runner.changed(older, exists=True)
    runner.changed(stored("Secret", "s"), exists=False)
    assert pods.output(runner) == "started\nnewer"


@pytest.mark.parametrize(("host", "port"), [("", 9443), ("127.0.0.1", 80), (ADDRESS, 80), ("", 443)])
def test_two_listen_on_one_port(pods, host, port):
    command = python(SERVER, host, str(port))
    runners = [pods.make(command, name=name, ports=[{"containerPort": port}]) for name in ("one", "two")]
    processes = [pods.start(runner) for runner in runners]
    for process in processes:
        await_line(process, "listening")
    assert [pods.greeting(runner, port) for runner in runners] == ["one", "two"]
    assert Path(f"/proc/{processes[0].pid}/cmdline").read_text().split("\0")[:-1] == command
    processes[0].kill()
    with pytest.raises(ConnectionRefusedError):
        pods.greeting(runners[0], port)


@pytest.mark.parametrize("ending", ["closed", "reset"])
def test_the_apiservers_name_leads_to_its_link_and_a_reset_stays_one(pods, ending):
    code = """
import socket
connection = socket.create_connection(("kubernetes.default.svc", 443))
connection.sendall(b"?")
try:
    print(connection.recv(1) or "closed")
except ConnectionResetError:
    print("reset")"""
    process = pods.start(pods.make(python(code)))
    with pods.apiserver.accept()[0] as connection:
        assert connection.recv(1) == b"?"
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", ending == "reset", 0))
    assert finished(process) == ending


def test_it_reaches_only_the_host_ports_that_the_test_names(pods):
    named, asked, other = (pods.listener() for _ in range(3))
    ports = [str(listener.getsockname()[1]) for listener in (named, asked, other)]
    code = "import socket, sys; print([not socket.socket().connect_ex(('127.0.0.1', int(p))) for p in sys.argv[1:]])"
    runner = pods.make(python(code, *ports), env={"DATABASE": f"http://localhost:{ports[0]}/x"})
    runner.reach(int(ports[1]))
    assert pods.output(runner) == "[True, True, False]"
    asked.accept()[0].close()


def test_what_cannot_be_run_or_mounted_is_an_error(pods):
    program = pods.folder / "program"
    program.write_text("#!/no/such/interpreter\n")
    program.chmod(0o755)
    with pytest.raises(HarnessError, match=r"Cannot run .*program: No such file.*#! line"):
        pods.start(pods.make([str(program)]))
    with pytest.raises(HarnessError, match=r"mount .*program: Not a directory"):
        pods.start(pods.make(["true"], [{"mountPath": str(program), "emptyDir": {}}]))


def test_the_cure_names_the_setting_that_forbids(tmp_path):
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/unprivileged_userns_clone").write_text("1\n")
    assert "--privileged" in cure(tmp_path)
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    assert "sysctl kernel.apparmor_restrict_unprivileged_userns=0" in cure(tmp_path)


def test_a_machine_that_forbids_namespaces_is_told_the_cure():
    """The limit is set in a user namespace of the test's own."""
    forbid = 'echo 0 > /proc/sys/user/max_net_namespaces; exec "$@"'
    probe = python("from unkind.runners.sandbox.namespaces import require_namespaces; require_namespaces()")
    done = subprocess.run(["unshare", "-Ur", *shell(forbid), "sh", *probe], capture_output=True, text=True)
    assert "HarnessError: This machine forbids" in done.stderr
    assert "sudo sysctl user.max_net_namespaces=15000" in done.stderr
