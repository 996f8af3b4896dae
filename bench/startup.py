"""What the plugin adds to a pytest session that does not use it."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench.figure import Figure

ROUNDS = 25
_WITHOUT = {
    "nothing": (),
    "unkind": ("unkind",),
    "all": ("unkind", "pytest-kind", "xdist", "xdist.looponfail"),
}


def milliseconds(folder: str, plugins: tuple[str, ...]) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "pytest", *(f"-pno:{plugin}" for plugin in plugins)]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return (time.perf_counter() - began) * 1000


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_one.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
        rounds = [{name: milliseconds(folder, plugins) for name, plugins in _WITHOUT.items()} for _ in range(ROUNDS)]
    best = {name: min(each[name] for each in rounds) for name in _WITHOUT}
    yield Figure("pytest, without the plugin", best["unkind"], "ms")
    yield Figure("pytest, added by the plugin", best["nothing"] - best["unkind"], "ms", at_most=50)
    yield Figure("pytest, added by pytest-kind and pytest-xdist", best["unkind"] - best["all"], "ms")
