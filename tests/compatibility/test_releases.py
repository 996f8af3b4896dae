"""Programs written for a release keep working, and what it stored still opens. record.py records a release."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from commands import command

from unkind import SavedRun, UsageError, Violation
from unkind.scenario.scenario import Scenario
from unkind.settings import Settings
from unkind.tools import cache, catalog

HERE = Path(__file__).parent


@pytest.fixture(params=sorted((HERE / "releases").iterdir()), ids=lambda folder: folder.name)
def release(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "release")


def test_signatures_options_and_commands_are_still_there(release):
    today = subprocess.check_output([sys.executable, HERE / "surface.py"], text=True).splitlines()
    assert [line for line in (release / "surface.txt").read_text().splitlines() if line not in today] == []


def test_the_variables_of_settings_are_still_read(monkeypatch, tmp_path):
    file = Path(__file__)
    expected = {"backend": "existing", "kubernetes": "1.32.3", "out": tmp_path, "keep": True, "repeat": 3}
    expected |= {"kind_config": file, "kubeconfig": file, "context": "mine"}
    for name, value in expected.items():
        monkeypatch.setenv(f"UNKIND_{name.upper()}", str(value))
    settings = Settings.resolve({}.get)
    assert {name: getattr(settings, name) for name in expected} == expected


def test_the_variables_of_tools_are_still_read(monkeypatch, tmp_path):
    monkeypatch.setenv("UNKIND_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("UNKIND_BIN_DIR", str(tmp_path))
    monkeypatch.setenv("UNKIND_KUBE_APISERVER", sys.executable)
    monkeypatch.delenv("UNKIND_ETCD", raising=False)
    (tmp_path / "etcd").touch(0o755)
    assert cache.cache_root() == tmp_path / "cache"
    assert catalog.named_by_user("etcd") == tmp_path / "etcd"
    assert catalog.named_by_user("kube-apiserver") == Path(sys.executable)


@pytest.mark.parametrize("variable", ["UNKIND_CONDA_CHANNEL", "UNKIND_WEBHOOK_CERT_DIR", "UNKIND_WEBHOOK_PORT"])
def test_the_variables_that_need_a_network_or_a_cluster_are_still_named(variable):
    assert any(f'"{variable}"' in file.read_text() for file in Path(cache.__file__).parents[1].rglob("*.py"))


@pytest.mark.parametrize("name", ["every-key", "around-a-test", "maker"])
def test_scenarios_load(release, name):
    file = release / f"{name}.yaml"
    assert Scenario(file).name.startswith(name)
    file.write_text(file.read_text() + "  - setle: {}\n")  # so the steps are read to the last
    with pytest.raises(UsageError, match=f":{len(file.read_text().splitlines())}: .*settle"):
        Scenario(file)


def test_the_finding_that_a_summary_names_loads(release):
    [finding] = json.loads((release / "exploration/summary.json").read_text())["findings"]
    assert Scenario(release / "exploration" / finding["file"]).name.startswith(finding["symptom"])


def test_explore_takes_over_the_folder_of_an_earlier_exploration(release):
    (release / "test_idle.py").write_text("import pytest\n@pytest.mark.explore\ndef test_idle(lab): assert 1 == 2\n")
    code, output = command(release, "unkind", "explore", "test_idle.py::test_idle", "--out=exploration")
    assert (code, "The baseline fails" in output) == (3, True), output


def test_a_run_opens_with_every_field_of_its_requests_and_changes(release):
    run = SavedRun(release / "run")
    records = [json.loads(line) for line in (release / "run/history.jsonl").read_text().splitlines()[1:]]
    requests = [record for record in records if record["type"] == "request"]
    changes = [record for record in records if record["type"] == "change" and record["name"].startswith("made-")]
    assert len(requests) == len(changes) == 2
    opened = [*run.requests("maker"), *run.changes("configmaps", selector="app=made")]
    for event, record in zip(opened, requests + changes, strict=True):
        assert {key: getattr(event, key) for key in record} == record


def test_a_run_is_judged_as_it_was(release):
    run = SavedRun(release / "run")
    assert run.verdict == "fail"
    run.eventually("configmaps", selector="app=made", count=2)
    run.always("two", "configmaps", selector="app=made", count={"max": 2})
    with pytest.raises(Violation, match="found 2"):
        run.always("one", "configmaps", selector="app=made", count={"max": 1})


def test_a_run_is_reported(release):
    result = json.loads((release / "run/result.json").read_text())
    code, output = command(release, "unkind", "report", "run")
    assert code == 0
    for text in (*result["message"].splitlines(), result["faults"][0]["fault"], "fired 1x", "simulated"):
        assert text in output
    assert "only-one" in (release / "run/report.html").read_text()
