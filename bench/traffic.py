"""What Toxiproxy, the API proxy and the recording cost a controller, against a cluster that has none of them."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

from runs import another_lab, new_shared

from bench.client import CONFIGMAPS, Client
from bench.figure import Figure
from bench.protocols import Http1, Http2, WebSocket
from unkind.clusters.plane import ClusterSpec
from unkind.tools import catalog

ROUNDS, LIFECYCLES, OBJECTS, REPLAYS = 5, 100, 1000, 9


def events_a_second(protocol: Http1 | Http2 | WebSocket, kubeconfig: Path) -> tuple[float, float]:
    """As fast as the apiserver can delete objects, and as fast as it can replay its cache."""
    writer, replayed = Client(kubeconfig), 2 * OBJECTS - 1
    revisions = [writer.create(f"many-{number}")["metadata"]["resourceVersion"] for number in range(OBJECTS)]
    with ThreadPoolExecutor(1) as thread:
        delete = partial(thread.submit, writer.request, "DELETE", f"{CONFIGMAPS}?labelSelector=bench")
        live = protocol.watch(kubeconfig, revisions[-1], OBJECTS, delete)
    replay = median(protocol.watch(kubeconfig, revisions[0], replayed, lambda: None) for _ in range(REPLAYS))
    return OBJECTS / live, replayed / replay


def figures() -> Iterator[Figure]:
    with (
        tempfile.TemporaryDirectory() as folder,
        new_shared(backend="local") as shared,
        another_lab(shared, Path(folder)) as lab,
        ProcessPoolExecutor(1, get_context("spawn")) as process,
    ):
        booking = shared.pool.book(ClusterSpec("local", catalog.DEFAULT_KUBERNETES))
        direct = shared.pool.take(booking, print, []).kubeconfig
        sides = (direct, lab.controller(["true"], lab.cluster(), start=False, allow_idle=True).kubeconfig)

        def in_turns(measure: Callable[[Path], Any]) -> list[tuple[Any, ...]]:
            """So that a busy spell slows both sides."""
            rounds = [[process.submit(measure, side).result() for side in sides] for _ in range(ROUNDS)]
            return list(zip(*rounds, strict=True))

        for protocol in (Http1(), Http2(Path(folder)), WebSocket()):
            if protocol.lifecycles:
                yield from _requests(protocol.name, in_turns(partial(protocol.lifecycles, count=LIFECYCLES)))
            yield from _events(protocol.name, in_turns(partial(events_a_second, protocol)))


def _requests(protocol: str, sides: list[tuple[dict[str, list[float]], ...]]) -> Iterator[Figure]:
    for name, verbs, target in (("request", ("create", "get", "patch", "delete"), 2), ("get alone", ("get",), None)):
        plain, proxied = (
            median(each for timing in side for verb in verbs for each in timing[verb]) * 1000 for side in sides
        )
        yield Figure(f"{protocol}: median {name}, direct", plain, "ms")
        yield Figure(f"{protocol}: median {name}, proxied", proxied, "ms")
        yield Figure(f"{protocol}: median {name}, proxied against direct", proxied / plain, "x", at_most=target)


def _events(protocol: str, sides: list[tuple[tuple[float, float], ...]]) -> Iterator[Figure]:
    for index, name in enumerate(("live watch events", "replayed watch events")):
        plain, proxied = (median(rate[index] for rate in side) for side in sides)
        yield Figure(f"{protocol}: {name}, direct", plain, "/s")
        yield Figure(f"{protocol}: {name}, proxied", proxied, "/s")
        yield Figure(f"{protocol}: {name}, proxied against direct", proxied / plain, "x", at_least=0.8)
