import copy
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from unkind.clusters.kind.node_image import adapt, builder, debian, image_name
from unkind.model.errors import HarnessError, UsageError

CLUSTER = {"kind": "Cluster", "apiVersion": "kind.x-k8s.io/v1alpha4"}
WITH_ENGINE = Path(__file__).parents[2] / ".ci" / "with-engine"


@pytest.mark.parametrize("version", ["1.34.3", "v1.34.3", "1.34"])
def test_image_is_named_by_the_full_version(version):
    assert image_name(version) == "localhost/unkind-node:v1.34.3"


def test_adapt_keeps_the_users_settings_and_leaves_the_original_alone():
    own = CLUSTER | {
        "nodes": [{"role": "control-plane", "kubeadmConfigPatches": ["kind: InitConfiguration"]}, {"role": "worker"}],
        "featureGates": {"InPlacePodVerticalScaling": True},
        "networking": {"podSubnet": "10.7.0.0/16", "ipFamily": "ipv4"},
        "kubeadmConfigPatches": ["kind: KubeletConfiguration\nmaxPods: 9"],
    }
    original = copy.deepcopy(own)
    adapted = adapt(own, "1.31.4")
    assert own == original
    assert all(adapted[key] == own[key] for key in ("nodes", "featureGates", "networking"))
    theirs, ours = adapted["kubeadmConfigPatches"]
    assert [theirs] == own["kubeadmConfigPatches"]
    assert yaml.safe_load(ours)["imageRepository"] == "localhost/unkind"


def test_adapt_twice_is_adapt_once():
    once = adapt(CLUSTER | {"networking": None, "kubeadmConfigPatches": None}, "1.34.3")
    assert adapt(once, "1.34.3") == once


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"networking": {"ipFamily": "dual"}}, "ipFamily is 'dual'.*only ipv4.*published node image"),
        ({"networking": {"kubeProxyMode": "ipvs"}}, "kubeProxyMode is 'ipvs'"),
        ({"networking": "ipv4"}, "must be a mapping"),
        ({"kubeadmConfigPatches": "kind: InitConfiguration"}, "must be a list"),
    ],
)
def test_adapt_refuses_what_could_not_boot(settings, message):
    with pytest.raises(UsageError, match=message):
        adapt(CLUSTER | settings, "1.34.3")


def test_recipe_follows_the_version_the_files_and_the_users_programs(tmp_path, monkeypatch):
    recipes = [builder._recipe("1.34.3"), builder._recipe("1.32.3")]
    monkeypatch.setattr(builder, "_ROOT", shutil.copytree(builder._ROOT, tmp_path / "root"))
    assert builder._recipe("1.34.3") == recipes[0]
    (tmp_path / "root/kind/bin/boot").write_text("changed")
    recipes.append(builder._recipe("1.34.3"))
    monkeypatch.setenv("UNKIND_KUBELET", shutil.which("true"))
    recipes.append(builder._recipe("1.34.3"))
    assert len(set(recipes)) == 4


def test_missing_mmdebstrap_names_the_cure(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HarnessError, match="apt-get install mmdebstrap"):
        debian.root_file_system(tmp_path)


def test_failed_bootstrap_is_not_cached(tmp_path, monkeypatch):
    program, folder = tmp_path / "mmdebstrap", tmp_path / "cache"
    program.write_text('#!/bin/sh\nfor last; do :; done\necho half >"$last"\necho no mirror\nexit 1\n')
    program.chmod(0o755)
    folder.mkdir()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HarnessError, match=r"no mirror\n.*user namespaces"):
        debian.root_file_system(folder)
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize(("engine", "command", "message"), [("podman", [], "usage"), ("rkt", ["true"], "or docker")])
def test_with_engine_refuses_bad_usage(engine, command, message, monkeypatch):
    monkeypatch.setenv("ENGINE", engine)
    result = subprocess.run([WITH_ENGINE, *command], capture_output=True, text=True, timeout=30)
    assert result.returncode == 2
    assert message in result.stderr
