"""Finds how the operator in a folder ships, and which program stands for it."""

import json
import os
import re
import shlex
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from unkind.kube.manifests import kustomization_of
from unkind.kube.sources import render
from unkind.model.errors import UnkindError
from unkind.model.objects import Object
from unkind.run.install.workloads import is_workload
from unkind.tools.catalog import DEFAULT_KUBERNETES

_CHART_FOLDERS = ("chart", "charts", "helm", "helm-chart", "deploy", "dist")
_OPERATOR = re.compile("operator|controller|manager")
_NOT_OWN_CODE = ("venv", "node_modules", "vendor", "build", "tests", "examples", "site-packages")


@dataclass
class Project:
    folder: Path
    source: str  # like all its paths, relative to the folder
    namespace: str | None = None
    workload: str = ""
    container: Object = field(default_factory=dict)
    is_container_plain: bool = True  # so it need not be named
    go_package: str | None = None
    python: list[str | Path] | None = None  # the interpreter's arguments
    replaces_arguments: bool = False  # `python` has the container's own in it
    left_out: list[str] = field(default_factory=list)  # KIND or KIND/NAME
    notes: list[str] = field(default_factory=list)


def find(folder: Path) -> Project | None:
    if not (sources := _sources(folder)):
        return None
    tried = [_read(folder, source) for source in sources]
    project = max(tried, key=lambda each: (bool(each.workload), bool(_OPERATOR.search(each.source + each.workload))))
    if others := [each.source for each in tried if each is not project]:
        project.notes.append(f"This installs {project.source}. Add what it needs of {', '.join(others)}, as a list.")
    project.go_package = _go_package(project)
    project.python = None if project.go_package else _python(project)
    if project.python:
        project.notes.append("Check `command`, which is a guess, and install its packages beside pytest.")
    elif not project.go_package:
        project.notes.append(
            "No program was found, so the image runs, which needs kind; elsewhere the test is skipped. Load the image"
            " with kube.load_image(NAME), or give lab.install a command=[PROGRAM] and remove real_kubelet."
        )
    if project.source == ".":
        project.notes.append(
            "Helm reads this whole folder. Add unkind-runs/ and any virtual environment to .helmignore."
        )
    return project


def _sources(folder: Path) -> list[Path]:
    if kustomization_of(folder / "config/default") and any((folder / name).is_file() for name in ("PROJECT", "go.mod")):
        return [folder / "config/default"]
    patterns = [f"{top}/{below}Chart.yaml" for top in _CHART_FOLDERS for below in ("", "*/", "*/*/")]
    charts = [file.parent for pattern in ("Chart.yaml", *patterns) for file in sorted(folder.glob(pattern))]
    return [chart for chart in charts if not any(other in chart.parents for other in charts)]  # no subcharts


def _read(folder: Path, source: Path) -> Project:
    project = Project(folder, str(source.relative_to(folder)))
    namespace = "operator-system"
    try:
        objects = render(source, release="operator", namespace=namespace, values=None, kubernetes=DEFAULT_KUBERNETES)
    except UnkindError as error:
        project.notes.append(f"The test cannot pass yet. {error}")
        return project
    workloads = [obj for obj in objects if is_workload(obj) and _containers(obj)]
    if not workloads:
        project.notes.append(f"The test cannot pass yet: {project.source} has no workload. Give it the values for one.")
        return project
    own = max(workloads, key=lambda obj: _likeness(obj["metadata"]["name"].removeprefix("operator-")))
    containers = _containers(own)
    project.workload = own["metadata"]["name"]
    project.container = max(containers, key=lambda each: (each["name"] == "manager", _likeness(each["name"])))
    project.is_container_plain = len(containers) == 1
    project.namespace = namespace if own["metadata"].get("namespace", namespace) == namespace else None
    project.left_out = [f"{obj['kind']}/{obj['metadata']['name']}" for obj in workloads if obj is not own]
    if project.left_out:
        project.notes.append(f"If {project.workload} needs a workload in LEFT_OUT, give that a command instead.")
    groups = {obj["spec"]["group"] for obj in objects if obj["kind"] == "CustomResourceDefinition"}
    if foreign := sorted({obj["kind"] for obj in objects if not _is_served(obj, groups)}):
        project.left_out += foreign
        project.notes.append(f"The source has no CRD for {', '.join(foreign)}. If it matters, apply one first.")
    return project


def _containers(workload: Object) -> list[Object]:
    spec = ((workload.get("spec") or {}).get("template") or {}).get("spec") or {}
    return [each for each in spec.get("containers") or [] if each.get("name")]


def _likeness(name: str) -> int:
    return len(_OPERATOR.findall(name)) - 2 * len(re.findall("webhook|proxy|dashboard|metrics", name))


def _is_served(obj: Object, own_groups: set[str]) -> bool:
    group = obj["apiVersion"].rpartition("/")[0]
    is_built_in = re.fullmatch(r"\w*|\w+\.k8s\.io|rbac\.authorization\.k8s\.io|flowcontrol\.apiserver\.k8s\.io", group)
    return group in (*own_groups, "cert-manager.io") or (bool(is_built_in) and group != "autoscaling.k8s.io")


def _go_package(project: Project) -> str | None:
    folder = project.folder
    if not (folder / "go.mod").is_file():
        return None
    mains = [file for pattern in ("cmd/main.go", "main.go", "cmd/*/main.go") for file in sorted(folder.glob(pattern))]
    if not mains:
        return None
    program = Path(str((project.container.get("command") or [""])[0])).name

    def evidence(file: Path) -> tuple[bool, bool, int]:
        return "NewManager(" in _text(file), file.parent.name == program, _likeness(file.parent.name)

    main = max(mains, key=evidence)
    package = f"./{main.parent.relative_to(folder)}".removesuffix("/.")
    if sum(evidence(file) == evidence(main) for file in mains) > 1:
        project.notes.append(f"There are several Go programs. Check that {package} is the operator.")
    return package


def _python(project: Project) -> list[str | Path] | None:
    files, container = _python_files(project.folder), project.container
    own_command, arguments = ([str(word) for word in container.get(key) or []] for key in ("command", "args"))
    entry, default = (_dockerfile_words(project.folder, key) for key in ("ENTRYPOINT", "CMD"))
    words = own_command + arguments if own_command else entry + (arguments or default)
    if files and words and (program := re.fullmatch(r"python[0-9.]*|(kopf)", Path(words[0]).name)):
        found = [_own_file(word, files) if word.endswith(".py") else word for word in words[1:]]
        if None not in found:
            project.replaces_arguments = bool(own_command or arguments)
            return [*(["-m", "kopf"] if program[1] else []), *filter(None, found)]
    try:
        scripts = tomllib.loads(_text(project.folder / "pyproject.toml")).get("project", {}).get("scripts", {})
    except tomllib.TOMLDecodeError:
        scripts = {}
    if scripts:
        module, _, function = scripts[max(scripts, key=_likeness)].partition(":")
        return ["-c", f"import {module}; raise SystemExit({module}.{function}())"]
    if handlers := [file for file in files if re.search(r"^@kopf\.", _text(project.folder / file), re.MULTILINE)]:
        return ["-m", "kopf", "run", "--all-namespaces", *handlers]
    for file in files:
        if file.name == "__main__.py" and (package := [part for part in file.parent.parts if part != "src"]):
            return ["-m", ".".join(package)]
        if file.name in ("main.py", "operator.py", "controller.py"):
            return [file]
    return None


def _python_files(folder: Path) -> list[Path]:
    """The nearest first."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name not in _NOT_OWN_CODE]
        found += [Path(parent, name).relative_to(folder) for name in files if name.endswith(".py")]
    return sorted(found, key=lambda file: (len(file.parts), file))


def _own_file(in_image: str, files: list[Path]) -> Path | None:
    return next((file for file in files if file.name == Path(in_image).name), None)


def _dockerfile_words(folder: Path, instruction: str) -> list[str]:
    text = _text(folder / "Dockerfile").replace("\\\n", " ")
    last = ["", *re.findall(rf"^{instruction}\s+(.*)", text, re.MULTILINE)][-1]
    try:
        return [str(word) for word in json.loads(last)] if last.startswith("[") else shlex.split(last)
    except ValueError:
        return []


def _text(file: Path) -> str:
    return file.read_text(errors="replace") if file.is_file() else ""
