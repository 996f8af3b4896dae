"""How many trials an hour `unkind explore` runs: on a small operator, and on KubeRay with and without its set-up."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from releases import go_operator

from bench.figure import Figure

_SUBJECTS = Path(__file__).parents[1] / "e2e" / "explore"
_BUDGET = "--budget=3m"


def trials_an_hour(subject: str) -> float:
    """Once the baseline is known. A subject with no finding spends all that time on trials."""
    with tempfile.TemporaryDirectory() as out:
        command = [str(Path(sys.executable).with_name("unkind")), "explore", str(_SUBJECTS / subject), f"--out={out}"]
        subprocess.run([*command, "--backend=local", "--jobs=2", _BUDGET], check=True, capture_output=True)
        summary = json.loads(Path(out, "summary.json").read_text())
    return float(3600 * summary["tried"] / (summary["seconds"] - summary["seconds_learning"]))


def figures() -> Iterator[Figure]:
    yield Figure("explore, trials of a small operator", trials_an_hour("planted/issuer.scenario.yaml"), "/h", None, 500)
    go_operator("kuberay", "v1.4.0")
    repeated, reused = (trials_an_hour(f"test_kuberay_speed.py::test_{name}") for name in ("whole", "from_here"))
    yield Figure("explore, trials of KubeRay", repeated, "/h")
    yield Figure("explore, trials of KubeRay with explore_from_here", reused, "/h")
    yield Figure("explore, KubeRay with explore_from_here against without", reused / repeated, "x", at_least=3)
