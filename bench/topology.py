"""How the topology graph scales from 10,000 objects to 100,000."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import fmean
from typing import TypeVar

from bench.figure import Figure
from unkind_controllers.topology import ByOwner, ByReference, BySelector, Key, Topology
from unkind_controllers.topology.model import Object

T = TypeVar("T")
SIZES = (10_000, 100_000)
ROUNDS, RELABELS = 3, 1000
APPS_PER_NAMESPACE, PODS_PER_APP = 10, 7
OBJECTS_PER_APP, EDGES_PER_POD = PODS_PER_APP + 3, 3
RELATIONS = (
    BySelector("Service", "Pod", lambda service: service["selector"]),
    ByOwner("ReplicaSet", "Pod"),
    ByReference("Pod", "ConfigMap", lambda key, pod: [Key("ConfigMap", key.cluster, key.namespace, pod["config"])]),
)


def pod(app: str, label: str) -> Object:
    owner = {"kind": "ReplicaSet", "name": app, "uid": app}
    return {"metadata": {"labels": {"app": label, "tier": "web"}, "ownerReferences": [owner]}, "config": app}


def objects(size: int) -> Iterator[tuple[Key, Object]]:
    for number in range(size // OBJECTS_PER_APP):
        namespace, app = f"ns-{number // APPS_PER_NAMESPACE}", f"app-{number % APPS_PER_NAMESPACE}"
        yield Key("Service", "main", namespace, app), {"selector": {"matchLabels": {"app": app}}}
        yield Key("ReplicaSet", "main", namespace, app), {"metadata": {"uid": app}}
        for replica in range(PODS_PER_APP):
            yield Key("Pod", "main", namespace, f"{app}-{replica}"), pod(app, app)
        yield Key("ConfigMap", "main", namespace, app), {}


def cpu_seconds(topology: Topology, changes: list[tuple[Key, Object]]) -> float:
    began = time.process_time()
    for key, obj in changes:
        topology.put(key, obj)
    return time.process_time() - began


def build_and_relabel_seconds(size: int) -> tuple[float, float]:
    key = Key("Pod", "main", "ns-0", "app-0-0")
    there_and_back = [(key, pod("app-0", label)) for label in ("app-1", "app-0")] * (RELABELS // 2)
    with Topology(RELATIONS) as topology:
        build = cpu_seconds(topology, list(objects(size)))
        relabel = min(cpu_seconds(topology, there_and_back) for _ in range(ROUNDS)) / RELABELS
        edges = len(topology.snapshot().edges)
    if edges != size // OBJECTS_PER_APP * PODS_PER_APP * EDGES_PER_POD:
        raise RuntimeError(f"The graph of {size} objects is wrong: it has {edges} edges.")
    return build, relabel


def peak_bytes(size: int) -> int:
    changes = list(objects(size))
    with Topology(RELATIONS) as topology:
        tracemalloc.start()
        cpu_seconds(topology, changes)
        return tracemalloc.get_traced_memory()[1]


def in_fresh_process(measure: Callable[[int], T], size: int) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure, size).result()


def mean_seconds(size: int) -> tuple[float, float]:
    """Each size does as much work in all: one short run can fit in a quiet spell, and a long one cannot."""
    runs = [in_fresh_process(build_and_relabel_seconds, size) for _ in range(max(SIZES) // size)]
    return fmean(build for build, _ in runs), fmean(relabel for _, relabel in runs)


def scaling(name: str, values: list[float], unit: str, at_most: float) -> Iterator[Figure]:
    for size, value in zip(SIZES, values, strict=True):
        yield Figure(f"topology {name}, {size:,} objects", value, unit)
    yield Figure(f"topology {name}, growth", values[1] / values[0], "x", at_most)


def figures() -> Iterator[Figure]:
    # The sizes take turns, so that a busy spell slows both.
    rounds = [[mean_seconds(size) for size in SIZES] for _ in range(ROUNDS)]
    by_size = list(zip(*rounds, strict=True))
    yield from scaling("build", [min(build for build, _ in runs) for runs in by_size], "s", 12)
    yield from scaling("memory", [in_fresh_process(peak_bytes, size) / 2**20 for size in SIZES], "MiB", 12)
    yield from scaling("relabel", [min(relabel for _, relabel in runs) * 1e6 for runs in by_size], "us", 2)
