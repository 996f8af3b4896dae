"""The tool cache: whole or not at all, once, verified, and second to the user's own programs."""

import contextlib
import hashlib
import http.server
import io
import json
import subprocess
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from unkind import HarnessError, UsageError
from unkind.tools import cache, catalog


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UNKIND_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("UNKIND_BIN_DIR", raising=False)
    monkeypatch.setattr(catalog, "show_progress", contextlib.nullcontext)  # the plugin's would bypass the capture


def executable(path, text="#!/bin/sh\n"):
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """A server on loopback. Its conda channel holds one kubectl; its releases and Go modules are empty."""
    root = tmp_path / "channel"
    archive = root / "linux-64" / "kubernetes-client-1.34.3-0.tar.bz2"
    archive.parent.mkdir(parents=True)
    with tarfile.open(archive, "w:bz2") as tar:
        member = tarfile.TarInfo("bin/kubectl")
        member.mode, member.size = 0o755, 4
        tar.addfile(member, io.BytesIO(b"real"))
    record = {"name": "kubernetes-client", "version": "1.34.3", "build": "0", "build_number": 0, "depends": []}
    record["sha256"] = hashlib.sha256(archive.read_bytes()).hexdigest()
    (archive.parent / "repodata.json").write_text(json.dumps({"packages": {archive.name: record}}))
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=root)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("UNKIND_CONDA_CHANNEL", address)
        monkeypatch.setenv("UNKIND_KUBERNETES_RELEASES", f"{address}release/")
        monkeypatch.setenv("GOPROXY", f"{address}go")
        monkeypatch.setenv("GOSUMDB", "off")
        monkeypatch.setenv("GOMODCACHE", str(tmp_path / "modules"))
        yield archive
        server.shutdown()


def test_install_shows_progress_and_a_warm_cache_needs_no_channel(channel, capsys):
    assert catalog.locate("kubectl").read_text() == "real"
    assert "installing kubernetes-client-1.34.3" in capsys.readouterr().err
    channel.unlink()
    assert catalog.locate("kubectl").read_text() == "real"


def test_tampered_download_is_refused(channel):
    channel.write_bytes(channel.read_bytes() + b"!")
    with pytest.raises(HarnessError, match="SHA-256"):
        catalog.locate("kubectl")
    assert not cache.entry_path("kubernetes-client-1.34.3").exists()


@pytest.mark.parametrize("damage", ["", "fake"])
def test_corrupt_entry_is_installed_again(channel, damage):
    catalog.locate("kubectl").write_text(damage)
    assert catalog.locate("kubectl").read_text() == "real"


def test_tool_that_the_channel_lacks_is_named(channel):
    with pytest.raises(UsageError, match=r"no kubernetes-kind .* UNKIND_BIN_DIR"):
        catalog.locate("kind")


def release(channel, architecture="amd64"):
    program = channel.parents[1] / "release/v1.37.3/bin/linux" / architecture / "kubectl"
    program.parent.mkdir(parents=True)
    program.write_text(architecture)
    program.with_suffix(".sha256").write_text(hashlib.sha256(program.read_bytes()).hexdigest() + "\n")
    return program


@pytest.mark.parametrize(("machine", "architecture"), [("x86_64", "amd64"), ("aarch64", "arm64")])
def test_version_that_the_channel_lacks_is_downloaded(channel, monkeypatch, machine, architecture):
    monkeypatch.setattr("platform.machine", lambda: machine)
    release(channel, architecture)
    program = catalog.locate("kubectl", catalog.kubernetes_version("1.37"))
    assert program.read_text() == architecture
    assert {path.name for path in program.parent.iterdir()} == {"kubectl", "manifest.json"}
    assert cache.is_intact(program.parent)


def test_tampered_release_is_refused_and_not_built_instead(channel):
    release(channel).write_text("other")
    with pytest.raises(HarnessError, match="SHA-256"):
        catalog.locate("kubectl", "1.37.3")
    assert not cache.entry_path("kubernetes-client-1.37.3").exists()


def publish(channel, module, version, files):
    folder = channel.parents[1] / "go" / module / "@v"
    folder.mkdir(parents=True)
    (folder / f"{version}.info").write_text(json.dumps({"Version": version}))
    (folder / f"{version}.mod").write_text(files["go.mod"])
    with zipfile.ZipFile(folder / f"{version}.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(f"{module}@{version}/{name}", text)


def test_release_that_cannot_be_had_is_built_with_its_staging_modules_and_its_version(channel, capsys):
    base = "k8s.io/component-base"
    version = "package version\nvar gitVersion string\nfunc Get() string { return gitVersion }\n"
    publish(channel, base, "v0.37.3", {"go.mod": f"module {base}\n", "version/version.go": version})
    go_mod = f"module k8s.io/kubernetes\ngo 1.26.0\nrequire {base} v0.0.0\nreplace {base} => ./staging/src/{base}\n"
    main = f'package main\nimport "{base}/version"\nfunc main() {{ print(version.Get()) }}\n'
    publish(channel, "k8s.io/kubernetes", "v1.37.3", {"go.mod": go_mod, "go.sum": "", "cmd/kubectl/main.go": main})
    assert subprocess.run([catalog.locate("kubectl", "1.37.3")], capture_output=True).stderr == b"v1.37.3"
    said = capsys.readouterr().err
    assert all(part in said for part in ("answers 404", "from source", "minutes", "compiling Kubernetes 1.37.3"))


def test_version_that_nobody_has_is_named(channel):
    with pytest.raises(HarnessError, match=r"source of Kubernetes 1\.99\.0\. Check the version"):
        catalog.locate("kubectl", "1.99.0")


def test_interrupted_install_leaves_no_entry():
    def interrupted(programs, rubbish):
        executable(programs / "half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.ensure("tool", interrupted)
    entry = cache.ensure("tool", lambda programs, rubbish: executable(programs / "whole"))
    assert {path.name for path in entry.iterdir()} == {"whole", "manifest.json"}


def test_concurrent_installs_happen_once(monkeypatch):
    someone_waits, installs = threading.Event(), []
    monkeypatch.setattr(cache, "announce", lambda message: "waiting" in message and someone_waits.set())

    def install(programs, rubbish):
        assert someone_waits.wait(30)
        installs.append(executable(programs / "tool"))

    with ThreadPoolExecutor(2) as threads:
        entries = set(threads.map(lambda _: cache.ensure("tool", install), range(2)))
    assert (len(entries), len(installs)) == (1, 1)


def test_the_users_programs_come_first(tmp_path, monkeypatch):
    monkeypatch.setenv("UNKIND_BIN_DIR", str(tmp_path))
    assert executable(tmp_path / "etcd") == catalog.locate("etcd")
    monkeypatch.setenv("UNKIND_ETCD", str(executable(tmp_path / "other")))
    assert catalog.locate("etcd") == tmp_path / "other"
    monkeypatch.setenv("UNKIND_ETCD", str(tmp_path / "missing"))
    with pytest.raises(UsageError, match="UNKIND_ETCD names"):
        catalog.locate("etcd")
