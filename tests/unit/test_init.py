"""What `unkind init` makes of an operator's folder."""

import runpy
import sys
from unittest.mock import MagicMock

import pytest
import yaml
from shipped import deployment, obj

from unkind.cli import main

CHART = "apiVersion: v2\nname: shop\nversion: 1.0.0"


def workload(name="shop-operator", **container):
    made = deployment(name)
    made["spec"]["template"]["spec"]["containers"] = [{"name": "it", "image": "example.test/it", **container}]
    return made


def chart(*objects, at="charts/shop"):
    return {f"{at}/Chart.yaml": CHART, f"{at}/templates/all.yaml": yaml.safe_dump_all(objects or [workload()])}


def init(folder, files):
    """The test's text, and its calls of lab.cluster and lab.install."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    assert main(["init", str(folder)]) == 0
    test, lab = runpy.run_path(str(folder / "test_operator.py"))["test_operator_comes_back_after_a_crash"], MagicMock()
    test(*[lab, "built"][: test.__code__.co_argcount])
    return (folder / "test_operator.py").read_text(), lab.cluster.call_args, lab.install.call_args


@pytest.mark.parametrize("at", [".", "chart", "helm/shop", "deploy/charts/shop"])
def test_a_chart_alone_runs_its_image(tmp_path, capsys, at):
    text, cluster, install = init(tmp_path, chart(at=at) | chart(workload("db"), at=f"{at}/charts/db"))
    assert (install.args[0], cluster.kwargs) == (tmp_path / at, {"real_kubelet": True})
    assert "command" not in install.kwargs and "TODO: No program was found" in capsys.readouterr().out
    assert main(["init", str(tmp_path)]) == 2 and (tmp_path / "test_operator.py").read_text() == text


def test_the_operator_is_told_from_what_ships_with_it(tmp_path):
    monitor, own = obj("monitoring.coreos.com/v1", "ServiceMonitor"), deployment("shop-controller")
    files = chart(workload("shop-webhook"), own, monitor) | chart(obj("v1", "Secret"), at="charts/operator-crds")
    files |= {"go.mod": "", "cmd/cli/main.go": "", "cmd/shop/main.go": "ctrl.NewManager(config)"}
    text, _, install = init(tmp_path, files)
    assert '"./cmd/shop"]' in text and install.args[0] == tmp_path / "charts/shop"
    assert install.kwargs["command"] == {"shop-controller/manager": ["built"]}
    assert [install.kwargs["edit"](each) for each in (workload("shop-webhook"), monitor, own)] == [False, False, own]


@pytest.mark.parametrize(
    ("files", "container", "words"),
    [
        ({"src/h.py": ""}, {"command": ["kopf"], "args": ["run", "/app/h.py"]}, "-m kopf run {}/src/h.py"),
        ({"op.py": "", "Dockerfile": 'ENTRYPOINT ["python3", "/op.py"]\nCMD ["-v"]'}, {}, "{}/op.py -v"),
        ({"pyproject.toml": '[project.scripts]\nshop = "a.b:c"'}, {}, "-c import a.b; raise SystemExit(a.b.c())"),
        ({"h.py": "@kopf.on.create()", ".venv/x.py": "@kopf.on.x"}, {}, "-m kopf run --all-namespaces {}/h.py"),
        ({"src/shop/__main__.py": ""}, {}, "-m shop"),
    ],
)
def test_a_python_operators_entry_point_is_found(tmp_path, files, container, words):
    given = init(tmp_path, chart(workload(**container)) | files)[2].kwargs
    assert " ".join(map(str, given["command"])) == f"{sys.executable} {words.format(tmp_path)}"
    assert given.get("edit", dict)(workload(**container)) == workload()


def test_a_chart_that_needs_values_gets_a_test_that_says_so(tmp_path):
    text = init(tmp_path, {"Chart.yaml": CHART, "templates/a.yaml": '{{ required "give a token" .Values.token }}'})[0]
    assert "TODO: The test cannot pass yet" in text and "give a token" in text
