"""Stored trials count only for the same program, manifests and environment."""

import pytest

from unkind.explore.fingerprint import fingerprint
from unkind.model.history import History

NAMED = ("chart", "program", "config/default/kustomization.yaml")
FILES = {
    "chart/templates/all.yaml": "a: 1",
    "program": "#!/bin/sh",
    "config/default/kustomization.yaml": "resources: [../crd]",
    "config/crd/kustomization.yaml": "resources: [crd.yaml]",
    "config/crd/crd.yaml": "a: 1",
}


@pytest.fixture
def digest(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return lambda: fingerprint([tmp_path / name for name in NAMED], History(), tmp_path / "chart" / "out")


@pytest.mark.parametrize("name", [*FILES, "chart/new.yaml"])
def test_it_changes_with(digest, tmp_path, name):
    before = digest()
    with (tmp_path / name).open("a") as file:
        file.write("\n# changed")
    assert digest() != before


def test_it_changes_with_the_environment(digest, monkeypatch):
    before = digest()
    monkeypatch.setenv("FEATURE_GATES", "on")
    assert digest() != before


@pytest.mark.parametrize("name", ["chart/out/summary.json", "chart/__pycache__/a.pyc", "chart/run.log"])
def test_it_does_not_change_with_output(digest, tmp_path, name):
    before = digest()
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).touch()
    assert digest() == before
