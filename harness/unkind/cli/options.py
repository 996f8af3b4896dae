"""Settings from a command line."""

from argparse import Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from unkind.model.objects import Object
from unkind.settings import Settings
from unkind.tools import catalog

if TYPE_CHECKING:
    from unkind.lab.backends import Backends


def settings_for_each_version(arguments: Namespace) -> list[Settings]:
    """`--kubernetes` may name several versions."""
    given = vars(arguments)
    versions = given["kubernetes"].split(",") if given.get("kubernetes") else [None]
    every = [Settings.resolve({**given, "kubernetes": version}.get) for version in versions]
    return list({settings.kubernetes: settings for settings in every}.values())


def prepare(backends: "Backends", clusters: Iterable[Object]) -> None:
    """Fetches the tools first, so that a version that does not exist is refused before anything starts."""
    for version in {catalog.kubernetes_version(s.get("kubernetes", backends.settings.kubernetes)) for s in clusters}:
        if backends.for_cluster(version, simulated=False, real=False) == "local":
            for program in catalog.LOCAL_PROGRAMS:
                catalog.locate(program, version)
