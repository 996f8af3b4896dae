"""The text of a first test for a project."""

import json
import textwrap
from pathlib import Path

from unkind.cli.starter.project import Project

_BUILD = """\
@pytest.fixture(scope="session")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("bin") / "manager"
    subprocess.run(["go", "build", "-o", path, {package}], cwd=HERE, check=True)
    return path"""
_LEAVE_OUT = """\
    if obj["kind"] in LEFT_OUT or f"{obj['kind']}/{obj['metadata'].get('name')}" in LEFT_OUT:
        return False"""
_CLEAR_ARGUMENTS = """\
    if obj["metadata"].get("name") == {workload} and "template" in obj.get("spec", {{}}):
        for container in obj["spec"]["template"]["spec"]["containers"]:
            if container["name"] == {container}:  # `command` below has these, with this machine's paths
                container.pop("command", None)
                container.pop("args", None)"""
_TEST = """\
def test_operator_comes_back_after_a_crash({fixtures}):
    kube = lab.cluster({cluster})
    operator = lab.install(
{arguments}
    )
    operator.wait_for_request(verb=["list", "watch"], within="60s")

    operator.restart()
    operator.wait_for_ready()
    operator.wait_for_request(verb=["list", "watch"], within="60s")  # it may have to wait for its old Lease to expire

    # Next, apply one of your objects while a fault strikes, and say what must come of it:
    #
    # from unkind import faults
    #
    # with operator.inject(faults.lose_response(verb="create")):
    #     kube.apply(HERE / "sample.yaml")
    #     kube.eventually("KIND/NAME", ".status.phase", equals="Ready")"""


def first_test(project: Project) -> str:
    modules = ["import subprocess"] if project.go_package else ["import sys"] if project.python else []
    head = [*modules, "from pathlib import Path", "", *(["import pytest", ""] if project.go_package else [])]
    head += [f"# {line}" for note in project.notes for line in _wrapped(f"TODO: {note}")]
    head.append("HERE = Path(__file__).parent")
    edit = []
    if project.left_out:
        head.append(f"LEFT_OUT = {json.dumps(project.left_out)}")
        edit.append(_LEAVE_OUT)
    if project.replaces_arguments:
        edit.append(
            _CLEAR_ARGUMENTS.format(workload=_code(project.workload), container=_code(project.container["name"]))
        )
    parts = ["\n".join(head)]
    if project.go_package:
        parts.append(_BUILD.format(package=_code(project.go_package)))
    if edit:
        parts.append("\n".join(["def edit(obj):", *edit, "    return obj"]))
    arguments = [*_arguments(project), *(["edit=edit"] if edit else [])]
    test = _TEST.format(
        fixtures="lab, program" if project.go_package else "lab",
        cluster="" if project.go_package or project.python else "real_kubelet=True",
        arguments="\n".join(f"        {argument}," for argument in arguments),
    )
    return "\n\n\n".join([*parts, test]) + "\n"


def _arguments(project: Project) -> list[str]:
    arguments = [_code(Path(project.source)), "kube"]
    if project.go_package or project.python:
        words = ["sys.executable", *map(_code, project.python)] if project.python else ["program"]
        command = f"[{', '.join(words)}]"
        if not project.is_container_plain:
            command = f"{{{_code(project.workload + '/' + project.container['name'])}: {command}}}"
        arguments.append(f"command={command}")
    if project.python:
        arguments.append("cwd=HERE")
        if (project.folder / "src").is_dir():
            arguments.append('env={"PYTHONPATH": HERE / "src"}')
    if project.namespace:
        arguments.append(f"namespace={_code(project.namespace)}")
    return arguments


def _code(word: str | Path) -> str:
    quoted = json.dumps(str(word), ensure_ascii=False)
    return quoted if isinstance(word, str) else "HERE" if word == Path() else f"HERE / {quoted}"


def _wrapped(note: str) -> list[str]:
    return [part for line in note.splitlines() for part in textwrap.wrap(line, 116, break_on_hyphens=False)]
