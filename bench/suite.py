"""How long the scenarios take, once the tools are installed."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.figure import Figure
from unkind.tools import catalog


def figures() -> Iterator[Figure]:
    for program in catalog.LOCAL_PROGRAMS:
        catalog.locate(program)
    began = time.perf_counter()
    command = ["make", "e2e", "BACKEND=local", "K="]  # or it would inherit the K of make bench
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True, capture_output=True)
    yield Figure("make e2e BACKEND=local", time.perf_counter() - began, "s", at_most=180)
