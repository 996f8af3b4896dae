"""What the plugin adds to a pytest session that does not use it."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench.figure import Figure

ROUNDS = 41
_WITHOUT = {
    "nothing": (),
    "unkind": ("unkind",),
    "all": ("unkind", "xdist", "xdist.looponfail"),
}


def milliseconds(folder: str, plugins: tuple[str, ...]) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "pytest", *(f"-pno:{plugin}" for plugin in plugins)]
    # With bytecode cached, as in an installed package, whatever this shell says.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(Path(folder, ".bytecode"))}
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
    return (time.perf_counter() - began) * 1000


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_one.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
        rounds = [{name: milliseconds(folder, plugins) for name, plugins in _WITHOUT.items()} for _ in range(ROUNDS)]
    yield Figure("pytest, without the plugin", median(each["unkind"] for each in rounds), "ms")
    # The difference within a round, because the machine's speed drifts by more than that between rounds.
    plugin = median(each["nothing"] - each["unkind"] for each in rounds)
    yield Figure("pytest, added by the plugin", plugin, "ms", at_most=50)
    others = median(each["unkind"] - each["all"] for each in rounds)
    yield Figure("pytest, added by pytest-xdist", others, "ms")
