"""What Toxiproxy, the API proxy and the recording cost a controller, against a cluster that has none of them."""

import itertools
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

from runs import another_lab, new_shared

from bench.client import CONFIGMAPS, Client, time_lifecycles
from bench.figure import Figure
from unkind.clusters.plane import ClusterSpec
from unkind.tools import catalog

ROUNDS, LIFECYCLES, OBJECTS, REPLAYS = 5, 100, 1000, 9


def events_a_second(kubeconfig: Path) -> tuple[float, float]:
    """As fast as the apiserver can delete objects, and as fast as it can replay its cache."""
    writer, watcher = Client(kubeconfig), Client(kubeconfig)
    revisions = [writer.create(f"many-{number}")["metadata"]["resourceVersion"] for number in range(OBJECTS)]
    with ThreadPoolExecutor(1) as thread:
        events = watcher.watch(revisions[-1])
        thread.submit(writer.request, "DELETE", f"{CONFIGMAPS}?labelSelector=bench")
        live = _rate(events, OBJECTS)
    return live, median(_rate(Client(kubeconfig).watch(revisions[0]), 2 * OBJECTS - 1) for _ in range(REPLAYS))


def _rate(events: Iterator[dict[str, str]], count: int) -> float:
    began = time.perf_counter()
    if sum(event["type"] in ("ADDED", "DELETED") for event in itertools.islice(events, count)) != count:
        raise RuntimeError("The watch did not deliver every event.")
    return count / (time.perf_counter() - began)


def figures() -> Iterator[Figure]:
    with (
        tempfile.TemporaryDirectory() as folder,
        new_shared(backend="local") as shared,
        another_lab(shared, Path(folder)) as lab,
        ProcessPoolExecutor(1, get_context("spawn")) as process,
    ):
        booking = shared.pool.book(ClusterSpec("local", catalog.DEFAULT_KUBERNETES))
        direct = shared.pool.take(booking, print, []).kubeconfig
        sides = (direct, lab.controller(["true"], lab.cluster(), start=False).kubeconfig)
        # The sides take turns, so that a busy spell slows both.
        timings = [
            [process.submit(time_lifecycles, side, LIFECYCLES).result() for side in sides] for _ in range(ROUNDS)
        ]
        rates = [[process.submit(events_a_second, side).result() for side in sides] for _ in range(ROUNDS)]
    for name, verbs, target in (("request", ("create", "get", "patch", "delete"), 2), ("get alone", ("get",), None)):
        plain, proxied = (
            median(each for timing in side for verb in verbs for each in timing[verb]) * 1000
            for side in zip(*timings, strict=True)
        )
        yield Figure(f"median {name}, direct", plain, "ms")
        yield Figure(f"median {name}, proxied", proxied, "ms")
        yield Figure(f"median {name}, proxied against direct", proxied / plain, "x", at_most=target)
    for index, name in enumerate(("live watch events", "replayed watch events")):
        plain, proxied = (median(rate[index] for rate in side) for side in zip(*rates, strict=True))
        yield Figure(f"{name}, direct", plain, "/s")
        yield Figure(f"{name}, proxied", proxied, "/s")
        yield Figure(f"{name}, proxied against direct", proxied / plain, "x", at_least=0.8)
