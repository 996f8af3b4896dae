"""Settings from a command line."""

from argparse import Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from unkind.model.objects import Object
from unkind.settings import Settings
from unkind.tools import catalog

if TYPE_CHECKING:
    from unkind.run.backends import Backends


def settings_for_each_version(arguments: Namespace) -> list[Settings]:
    """`--kubernetes` may name several versions."""
    given = vars(arguments)
    versions = given["kubernetes"].split(",") if given.get("kubernetes") else [None]
    every = [Settings.resolve({**given, "kubernetes": version}.get) for version in versions]
    return list({settings.kubernetes: settings for settings in every}.values())


def prepare(backends: "Backends", clusters: Iterable[Object]) -> None:
    """Fetches the tools first, so that a version that does not exist is refused before anything starts."""
    from unkind.clusters.plane import check_nodes  # slow to import

    for cluster in clusters:
        version = catalog.kubernetes_version(cluster.get("kubernetes", backends.settings.kubernetes))
        backend = backends.for_cluster(version, simulated=False, real=False)
        if cluster.get("capacity") and backends.settings.backend == "auto":
            backend = "local"
        if backend == "kind" and not (cluster.get("kindConfig") or backends.settings.kind_config):
            check_nodes(cluster.get("nodes", 1), backend)
        backends.install(backend, version)
