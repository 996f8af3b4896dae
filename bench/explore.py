"""How many trials an hour `unkind explore` runs on a small operator."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.figure import Figure

_SUBJECT = Path(__file__).parents[1] / "e2e" / "explore" / "planted" / "issuer.scenario.yaml"


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as out:
        command = [str(Path(sys.executable).with_name("unkind")), "explore", str(_SUBJECT), f"--out={out}"]
        subprocess.run([*command, "--backend=local", "--jobs=2"], check=True, capture_output=True)
        summary = json.loads(Path(out, "summary.json").read_text())
    # 500 an hour, with the baseline and the clusters' start included.
    yield Figure("explore, for each trial", summary["seconds"] / summary["tried"], "s", 3600 / 500)
