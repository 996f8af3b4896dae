"""Released Python packages, each installed on first use into an environment of its own."""

import fcntl
import hashlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

from unkind.tools.cache import cache_root

UV = find_uv_bin()  # once, because it is not thread-safe on Python 3.11
OPERATORS = Path(__file__).parent / "field" / "operators"
WIDGET_CRD = OPERATORS / "widget-crd.yaml"
WIDGET = {"apiVersion": "field.unkind.test/v1", "kind": "Widget", "metadata": {"name": "one"}, "spec": {"size": 1}}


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
