"""Released software, installed or built on first use: Python packages, and operators from their Go modules."""

import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from uv import find_uv_bin

from unkind.tools.cache import cache_root, ensure
from unkind.tools.golang import find_go

UV = find_uv_bin()  # once, because it is not thread-safe on Python 3.11
OPERATORS = Path(__file__).parent / "field" / "operators"
WIDGET_CRD = OPERATORS / "widget-crd.yaml"
WIDGET = {"apiVersion": "field.unkind.test/v1", "kind": "Widget", "metadata": {"name": "one"}, "spec": {"size": 1}}
GO_OPERATORS = {  # the module, and the program's package in it
    "kueue": ("sigs.k8s.io/kueue", "./cmd/kueue"),
    "cloudnative-pg": ("github.com/cloudnative-pg/cloudnative-pg", "./cmd/manager"),
    "jobset": ("sigs.k8s.io/jobset", "."),
    "kuberay": ("github.com/ray-project/kuberay/ray-operator", "."),
}


def widget_crd_with_status():
    definition = yaml.safe_load(WIDGET_CRD.read_text())
    definition["spec"]["versions"][0]["subresources"] = {"status": {}}
    return definition


def go_operator(name, version):
    """The released program, built with its own go.sum, and the module's folder, which has its manifests."""
    module, package = GO_OPERATORS[name]
    flags = {"CGO_ENABLED": "0", "GOTOOLCHAIN": "local", "GOWORK": "off", "GOFLAGS": "-buildvcs=false -trimpath"}

    def go(*arguments, cwd):
        return subprocess.run(
            [find_go(), *arguments], cwd=cwd, env=os.environ | flags, stdout=subprocess.PIPE, check=True
        ).stdout

    def build(programs, rubbish):
        source = json.loads(go("mod", "download", "-json", f"{module}@{version}", cwd=rubbish))["Dir"]
        go("build", "-gcflags=all=-dwarf=false", "-ldflags=-s -w", "-o", programs / name, package, cwd=source)
        shutil.copytree(
            source, programs / "module", copy_function=shutil.copyfile, ignore=shutil.ignore_patterns("*.go")
        )
        subprocess.run(["chmod", "-R", "u+w", programs], check=True)  # Go's own copy is read-only

    entry = ensure(f"{name}-{version}", build)
    return entry / name, entry / "module"


def install_go_operator(lab, name, version):
    """A cluster, and the operator installed on it from its own `config/default`."""
    program, module = go_operator(name, version)
    kube = lab.cluster()
    return kube, lab.install(module / "config/default", kube, command=[program])


def python_with(*requirements):
    """The Python of an environment that has these packages, as in `python_with("kopf==1.42.1")`."""
    base = Path(sys.executable).resolve()
    digest = hashlib.sha256(repr((base, sys.version, requirements)).encode()).hexdigest()[:12]
    name = re.sub(r"\W+", "-", requirements[0]) + "-" + digest
    root = cache_root().absolute() / "releases"
    root.mkdir(parents=True, exist_ok=True)
    python, finished = root / name / "bin" / "python", root / name / "finished"
    with (root / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (finished.exists() and python.exists()):
            shutil.rmtree(root / name, ignore_errors=True)
            for step in (["venv", "--python", base, name], ["pip", "install", "--python", python, *requirements]):
                # uv inherits the lock, so an install that outlives us is not overtaken by the next one.
                command = [UV, "--quiet", "--cache-dir", root / "downloads", *step]
                result = subprocess.run(command, cwd=root, pass_fds=[lock.fileno()], capture_output=True, text=True)
                if result.returncode:
                    raise RuntimeError(
                        f"Cannot install {' '.join(requirements)}. Check the version and the network; "
                        f"UV_DEFAULT_INDEX names a mirror.\n{result.stderr}"
                    )
            finished.touch()
    return str(python)


def kopf_run(release, *operators):
    """The command with which that release of kopf runs these files of field/operators."""
    files = [str(OPERATORS / name) for name in operators]
    return [python_with(f"kopf=={release}"), "-m", "kopf", "run", "--standalone", "--namespace=default", *files]
