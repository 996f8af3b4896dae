"""The commands and their options. A command's module is imported only when it runs."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version
from pathlib import Path


def _lazy(module: str, function: str) -> Callable[[Namespace], int]:
    return lambda arguments: int(getattr(import_module(f"unkind.cli.{module}"), function)(arguments))


def _add_versions(command: ArgumentParser) -> None:
    command.add_argument("--kubernetes", metavar="V[,V...]", help="one or more versions, such as 1.34.3")


def _add_cluster_options(command: ArgumentParser) -> None:
    command.add_argument("--backend", metavar="NAME", help="auto, local, kind or existing")
    _add_versions(command)
    command.add_argument("--kind-config", metavar="FILE", help="a kind Cluster file to use in place of unkind's own")
    command.add_argument("--out", metavar="DIR", help="default: a new folder in unkind-runs/")


def parser() -> ArgumentParser:
    root = ArgumentParser(
        "unkind", description="Chaos and end-to-end tests for Kubernetes controllers.", allow_abbrev=False
    )
    root.add_argument("--version", action="version", version=f"unkind {version('unkind')}")
    commands = root.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, description: str) -> ArgumentParser:
        sub = commands.add_parser(name, help=description, description=description, allow_abbrev=False)
        sub.set_defaults(command=_lazy(module, name.replace("-", "_")), needs_linux=name != "init")
        return sub

    run = command("run", "run", "run scenarios; exits 0 on a pass, 1 on a violation, 3 if inconclusive, 4 on an error")
    run.add_argument("scenarios", metavar="SCENARIO", nargs="+", type=Path, help="a file, or a folder of them")
    _add_cluster_options(run)
    run.add_argument("--repeat", metavar="N", help="run each this many times")
    run.add_argument("--keep", action="store_true", default=None, help="leave kind clusters up afterwards")
    run.add_argument("--kubeconfig", metavar="FILE", help="for the existing back end")
    run.add_argument("--context", metavar="NAME", help="for the existing back end")

    explore = command("explore", "explore", "try faults systematically, and write each bug found as a scenario")
    explore.add_argument(
        "subject", metavar="SCENARIO", help="a scenario with no faults, or a marked test: FILE.py::NAME"
    )
    _add_cluster_options(explore)
    explore.add_argument("--budget", metavar="TIME", help="begin no trial after this long, such as 30m")
    explore.add_argument("--jobs", metavar="N", type=int, default=1, help="trials at a time, each on its own clusters")
    explore.add_argument("--shard", metavar="I/N", default="1/1", help="try only this part of the plans")
    explore.add_argument("--first", action="store_true", help="stop at the first confirmed finding")
    explore.add_argument(
        "--patience", metavar="TIME", default="65s", help="how long controllers at rest may take to put a symptom right"
    )
    explore.add_argument("--ignore", metavar="REGEX", action="append", default=[], help="fields not to compare")

    report = command("report", "report", "rebuild a run's report.html and print its text form; needs no cluster")
    report.add_argument("directory", metavar="RUN_DIR", type=Path, help="a run directory, or a folder of them")
    init = command("init", "init", "write a first test for the operator in a folder, or else a small sample")
    init.add_argument("folder", metavar="FOLDER", nargs="?", type=Path, default=Path(), help="default: this one")
    _add_versions(command("doctor", "doctor", "say what this machine can run, and what it lacks"))
    _add_versions(command("tools", "machine", "install and verify the programs that unkind runs"))
    _add_versions(command("node-image", "machine", "build a kind node image from packages, with no image registry"))
    command("clean", "machine", "remove the kind clusters and scratch folders that earlier runs left")
    return root
