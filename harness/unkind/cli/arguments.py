"""The commands and their options. A command's module is imported only when it runs."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version


def _lazy(module: str, function: str) -> Callable[[Namespace], int]:
    return lambda arguments: int(getattr(import_module(f"unkind.cli.{module}"), function)(arguments))


def parser() -> ArgumentParser:
    root = ArgumentParser(
        "unkind", description="Chaos and end-to-end tests for Kubernetes controllers.", allow_abbrev=False
    )
    root.add_argument("--version", action="version", version=f"unkind {version('unkind')}")
    commands = root.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, description: str) -> ArgumentParser:
        sub = commands.add_parser(name, help=description, description=description, allow_abbrev=False)
        sub.set_defaults(command=_lazy(module, name.replace("-", "_")))
        return sub

    for name, description in {
        "tools": "install and verify the programs that unkind runs, and print their paths",
        "node-image": "build a kind node image from packages, for machines with no image registry",
    }.items():
        command(name, "machine", description).add_argument("--kubernetes", metavar="V[,V...]", help="such as 1.34.3")
    command("clean", "machine", "remove the kind clusters and scratch folders that earlier runs left")
    return root
