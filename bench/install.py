"""How long a test waits for a real operator: in a new cluster, and in one that has had it before."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from releases import go_operator
from runs import another_lab, new_shared

from bench.figure import Figure
from unkind.run.shared import SharedResources

ROUNDS = 3
_HEAD = {"template": {"spec": {"containers": [{"name": "ray", "image": "rayproject/ray:2.46.0"}]}}}
_RAY_CLUSTER = {
    "apiVersion": "ray.io/v1",
    "kind": "RayCluster",
    "metadata": {"name": "small"},
    "spec": {"headGroupSpec": _HEAD},
}


def seconds_to_kuberay(shared: SharedResources, folder: Path, program: Path, module: Path) -> float:
    """Also leaves in the cluster what a small test would."""
    with another_lab(shared, folder) as lab:
        began = time.perf_counter()
        kube = lab.cluster()
        lab.install(module / "config/default", kube, command=[program])
        waited = time.perf_counter() - began
        kube.apply(_RAY_CLUSTER)
        kube.eventually("pods", selector="ray.io/cluster=small", count=1)
    return waited


def one_round(program: Path, module: Path) -> list[float]:
    with tempfile.TemporaryDirectory() as folder, new_shared(backend="local") as shared:
        return [seconds_to_kuberay(shared, Path(folder), program, module) for _ in range(2)]


def figures() -> Iterator[Figure]:
    kuberay = go_operator("kuberay", "v1.5.0")
    one_round(*kuberay)  # reads the programs into the page cache, and renders the source
    first, second = map(median, zip(*(one_round(*kuberay) for _ in range(ROUNDS)), strict=True))
    yield Figure("KubeRay is ready, in the first test", first, "s")
    yield Figure("KubeRay is ready, in the second test", second, "s")
    yield Figure("KubeRay, the second test against the first", second / first, "x", at_most=0.35)
