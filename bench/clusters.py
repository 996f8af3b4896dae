"""How long a test waits for its cluster: a new one, a used one, and the alternatives."""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from runs import another_lab, new_shared
from support import configmap

from bench import bare
from bench.figure import Figure, Unmeasurable
from unkind.clusters.kind import images, node_image, ownership
from unkind.clusters.kind.config import cluster_config
from unkind.clusters.kind.engine import PROVIDER, Engine
from unkind.clusters.plane import ClusterSpec
from unkind.model.errors import HarnessError
from unkind.run.shared import SharedResources
from unkind.system.process import run
from unkind.tools import catalog

ROUNDS, KIND_ROUNDS = 7, 2
_TEMPLATE = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "main", "image": "pause"}]}}
_DEPLOYMENT = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "web"},
    "spec": {"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": _TEMPLATE},
}


def seconds_to_a_cluster(shared: SharedResources, folder: Path) -> float:
    """Also leaves in it what a small test would."""
    with another_lab(shared, folder) as lab:
        began = time.perf_counter()
        kube = lab.cluster()
        assert kube.nodes  # the first use waits until it is ready
        waited = time.perf_counter() - began
        kube.apply(_DEPLOYMENT, configmap("settings"))
        kube.eventually("deployment/web", ".status.readyReplicas", equals=2)
    return waited


def seconds_to_three(folder: Path) -> float:
    with new_shared(backend="local") as shared, another_lab(shared, folder) as lab:
        began = time.perf_counter()
        clusters = [lab.cluster() for _ in range(3)]
        assert all(kube.nodes for kube in clusters)
        return time.perf_counter() - began


def one_round() -> tuple[float, float, float, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plain, three = bare.seconds_to_ready(folder), seconds_to_three(folder)
        with new_shared(backend="local") as shared:
            return plain, seconds_to_a_cluster(shared, folder), seconds_to_a_cluster(shared, folder), three


def kind_seconds(engine: Engine, image: str) -> float:
    version = catalog.DEFAULT_KUBERNETES
    config = cluster_config(ClusterSpec("kind", version))
    if image == node_image.image_name(version):
        config = node_image.adapt(config, version)
    claim = ownership.Claim(engine)
    try:
        (claim.folder / "cluster.yaml").write_text(json.dumps(config))
        command = [catalog.locate("kind"), "create", "cluster", f"--name={claim.name}", f"--image={image}"]
        command += ["--config=cluster.yaml", "--kubeconfig=kubeconfig", "--wait=5m"]
        began = time.perf_counter()
        run(command, timeout=600, cwd=claim.folder, env={**os.environ, PROVIDER: engine.name}, spare_daemons=True)
        return time.perf_counter() - began
    finally:
        claim.release(is_gone=False)
        ownership.remove_abandoned(engine, kept_too=False)


def figures() -> Iterator[Figure]:
    one_round()  # installs the tools, and reads them into the page cache
    plain, cold, used, three = map(median, zip(*(one_round() for _ in range(ROUNDS)), strict=True))
    yield Figure("Ready, bare with envtest's flags", plain, "s")
    yield Figure("Ready, local", cold, "s")
    yield Figure("Ready, local against bare", cold / plain, "x", at_most=0.9)
    yield Figure("a clean cluster for the next test", used, "s")
    yield Figure("a clean cluster, against a cold start", used / cold, "x", at_most=0.25)
    yield Figure("three clusters side by side", three, "s")
    yield Figure("three clusters, against one", three / cold, "x")
    try:
        engine = Engine.find()
        image = images.obtain(engine, catalog.DEFAULT_KUBERNETES)
    except HarnessError as error:
        raise Unmeasurable(f"kind create cluster, because {error}. Try .ci/with-engine make bench.") from None
    kind = min(kind_seconds(engine, image) for _ in range(KIND_ROUNDS))
    yield Figure("Ready, kind create cluster", kind, "s")
    yield Figure("Ready, kind against local", kind / cold, "x", at_least=4)
