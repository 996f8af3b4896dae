"""The plugin's settings, and its silence in sessions that do not use it."""

import os
import subprocess
import sys


def pytest_in(folder, source, *options, **env):
    (folder / "test_it.py").write_text(source)
    clean = {key: value for key, value in os.environ.items() if not key.startswith("UNKIND_")}
    command = [sys.executable, "-m", "pytest", *options]
    done = subprocess.run(command, cwd=folder, env=clean | env, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stdout + done.stderr


def test_other_tests_notice_nothing(tmp_path):
    source = (
        "import sys, pytest\n"
        "@pytest.fixture\ndef lab(): return 'mine'\n"
        "def test_it(lab): assert [m for m in sys.modules if m.startswith('unkind.')] == ['unkind.plugin']"
    )
    code, output = pytest_in(tmp_path, source)
    assert code == 0, output
    assert "unkind:" not in output
    assert not (tmp_path / "unkind-runs").exists()


def test_option_beats_environment_beats_ini(tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\nunkind_kubernetes = 1.31\nunkind_backend = local")
    source = "def test_it(lab): pass"
    assert "kubernetes 1.31.4 (ini unkind_kubernetes)" in pytest_in(tmp_path, source, "--co")[1]
    assert "1.32.3 (UNKIND_KUBERNETES)" in pytest_in(tmp_path, source, "--co", UNKIND_KUBERNETES="1.32")[1]
    options = ("--co", "--unkind-kubernetes=v1.33.2", "--unkind-repeat=3")
    output = pytest_in(tmp_path, source, *options, UNKIND_KUBERNETES="1.32")[1]
    assert "1.33.2 (--unkind-kubernetes)" in output
    assert "3 tests collected" in output


def test_bad_setting_names_its_source_and_the_cure(tmp_path):
    code, output = pytest_in(tmp_path, "def test_it(lab): pass", UNKIND_BACKEND="lokal")
    assert code != 0
    assert "UNKIND_BACKEND: 'lokal' is not a back end. Did you mean 'local'?" in output
    assert "Traceback" not in output


def test_without_an_engine_auto_is_local_and_says_why_and_kind_fails(tmp_path):
    source = "def test_it(lab): lab.cluster(real_kubelet=True)"
    code, output = pytest_in(tmp_path, source, "-rs", PATH=str(tmp_path), KIND_EXPERIMENTAL_PROVIDER="")
    assert "unkind: backend local (auto: docker is not installed and podman is not installed)" in output
    assert (code, "1 skipped" in output, "needs a real kubelet" in output) == (0, True, True)
    code, output = pytest_in(tmp_path, source, "--unkind-backend=kind", PATH=str(tmp_path))
    assert (code, "1 failed" in output, "Install and start Docker or Podman" in output) == (1, True, True)


def test_engine_without_a_node_image(tmp_path):
    docker = tmp_path / "docker"
    docker.write_text('#!/bin/sh\n[ "$1" = ps ]')
    docker.chmod(0o755)
    output = pytest_in(tmp_path, "def test_it(lab): pass", "--co", PATH=str(tmp_path), KIND_EXPERIMENTAL_PROVIDER="")[1]
    assert "backend local (auto: docker cannot pull kindest/node:v1.34.3; `unkind node-image" in output


def test_the_header_names_the_version_of_the_users_own_apiserver(tmp_path):
    own = tmp_path / "kube-apiserver"
    own.write_text("#!/bin/sh\necho Kubernetes v1.30.9")
    own.chmod(0o755)
    options = ("--co", "--unkind-backend=local")
    output = pytest_in(tmp_path, "def test_it(lab): pass", *options, UNKIND_BIN_DIR=str(tmp_path))[1]
    assert "kubernetes 1.30.9 (your own kube-apiserver)" in output
