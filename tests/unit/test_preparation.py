"""What happens before a cluster starts: its programs are installed, and an impossible size is refused."""

import pytest
from runs import another_lab, new_shared

from unkind import HarnessError, UsageError
from unkind.clusters.plane import ClusterSpec
from unkind.scenario.scenario import Scenario
from unkind.tools import catalog


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The entries that were installed into an empty cache. Only 1.34.3 can be had, and no program works."""
    entries = []

    def install(package, kubernetes, programs, rubbish):
        if kubernetes != "1.34.3":
            raise HarnessError(f"Cannot fetch {package.entry(kubernetes)}")
        entries.append(package.name)
        for program in package.programs:
            (programs / program).touch(0o755)

    monkeypatch.setenv("UNKIND_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("UNKIND_BIN_DIR", raising=False)
    monkeypatch.setattr(catalog, "_install", install)
    return entries


def test_tools_are_there_before_the_first_run(installed):
    with new_shared(backend="local"):
        assert sorted(installed) == ["etcd", "kubernetes-client", "kubernetes-server", "toxiproxy"]


def test_failed_install_is_reported_by_the_run_that_needs_it(installed, tmp_path):
    with new_shared(backend="local", kubernetes="1.33.4") as shared:
        expected = pytest.raises(HarnessError, match=r"Cannot fetch kubernetes-server-1\.33\.4")
        with expected, another_lab(shared, tmp_path) as lab:
            lab.cluster()


@pytest.mark.parametrize(("backend", "most"), [("local", 1000), ("kind", 20)])
def test_too_many_nodes_are_refused(backend, most):
    assert ClusterSpec(backend, "1.34.3", nodes=most).nodes == most
    with pytest.raises(UsageError, match=f"at most {most}.* not {most + 1}.*Ask for fewer"):
        ClusterSpec(backend, "1.34.3", nodes=most + 1)


def test_scenario_with_too_many_nodes_is_refused_with_its_line(tmp_path):
    path = tmp_path / "huge.scenario.yaml"
    path.write_text(
        "apiVersion: unkind/v1\nkind: Scenario\nclusters:\n  main:\n    nodes: 5000\nsteps:\n  - settle: {}\n"
    )
    with pytest.raises(UsageError, match=r"huge\.scenario\.yaml:5.*at most 1000"):
        Scenario(path)
