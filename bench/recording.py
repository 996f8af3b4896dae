"""How the harness's time and memory grow from 10,000 recorded events to 100,000."""

import resource
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from runs import another_lab, new_shared

from bench.client import Client
from bench.figure import Figure

SIZES = (10_000, 100_000)
WATCHES = 2
EVENTS_PER_WRITE = 2 + WATCHES  # its request, its change, and a delivery to each watch


def write(kubeconfig: Path, count: int) -> None:
    client = Client(kubeconfig)
    revision = client.create("busy")["metadata"]["resourceVersion"]
    for _ in range(WATCHES):
        threading.Thread(target=deque, args=(Client(kubeconfig).watch(revision), 0), daemon=True).start()
    for value in range(1, count + 1):
        client.change("busy", value)
    threading.Event().wait()


def record(size: int) -> tuple[float, float]:
    """The seconds until the run's results are written, and the process's peak MiB."""
    writes = size // EVENTS_PER_WRITE
    code = f"import os, pathlib, bench.recording as r; r.write(pathlib.Path(os.environ['KUBECONFIG']), {writes})"
    with tempfile.TemporaryDirectory() as folder, new_shared(backend="local") as shared:
        with another_lab(shared, Path(folder)) as lab:
            kube = lab.cluster()
            kube.always("filled", "configmap/busy", lambda obj: len(obj["data"]["filler"]) > 0)
            lab.controller([sys.executable, "-c", code], kube).wait_for_request(verb="create")
            began = time.perf_counter()
            kube.eventually("configmap/busy", ".data.value", equals=str(writes), within="10m")
        seconds = time.perf_counter() - began
        with (lab.out / "history.jsonl").open("rb") as history:
            if sum(1 for _ in history) < size:
                raise RuntimeError(f"Fewer than {size} events were recorded.")
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def figures() -> Iterator[Figure]:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh_processes:
        small, large = fresh_processes.map(record, SIZES)
    for size, (seconds, _) in zip(SIZES, (small, large), strict=True):
        yield Figure(f"recording {size:,} events", seconds, "s")
    yield Figure("recording, growth", large[0] / small[0], "x", at_most=12)
    yield Figure(f"recording {SIZES[1]:,} events, the harness's peak", large[1], "MiB", at_most=300)
