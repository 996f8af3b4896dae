"""Settings from a command line."""

from argparse import Namespace

from unkind.settings import Settings


def settings_for_each_version(arguments: Namespace) -> list[Settings]:
    """`--kubernetes` may name several versions."""
    given = vars(arguments)
    versions = given["kubernetes"].split(",") if given.get("kubernetes") else [None]
    every = [Settings.resolve({**given, "kubernetes": version}.get) for version in versions]
    return list({settings.kubernetes: settings for settings in every}.values())
