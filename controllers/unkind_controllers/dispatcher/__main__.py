import argparse
import re
from dataclasses import fields

from ..runtime.client import Client
from ..runtime.process import argument_parser, run, seconds
from .admission import Admission
from .bugs import BUGS
from .clusters import Clusters
from .placement import Placement
from .remotes import Remotes
from .settings import Settings


def thread_count(text: str) -> int:
    if int(text) < 2:
        raise argparse.ArgumentTypeError("must be at least 2, or one slow worker would stall the rest")
    return int(text)


def dns_label(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text):
        raise argparse.ArgumentTypeError("must be at most 63 lower-case letters, digits and inner hyphens")
    return text


def start(client: Client, options: argparse.Namespace) -> None:
    if options.admit is not None:
        for worker in (client, *map(Client.from_path, options.admit)):
            Admission(worker).start()
        return
    settings = Settings(**{field.name: getattr(options, field.name) for field in fields(Settings)})
    remotes = BUGS.get(options.bug, Remotes)()
    placement = Placement(client, remotes, settings.lost_grace)
    placement.start()
    Clusters(client, remotes, placement, settings).start()


def main() -> None:
    parser = argument_parser("dispatcher", "Dispatch workloads to worker clusters.", BUGS)
    parser.add_argument(
        "--admit",
        nargs="*",
        metavar="KUBECONFIG",
        help="be a worker's admission controller instead of the manager; each KUBECONFIG adds another worker",
    )
    for flag, parse, meaning in (
        ("--namespace", dns_label, "where the workers' Secrets are"),
        ("--origin", dns_label, "this manager's name among those that share a worker"),
        ("--cluster-workers", thread_count, "how many workers can be connecting at once"),
        ("--worker-timeout", seconds, "seconds to wait for a worker's answer; never cuts an open watch"),
        ("--lost-grace", seconds, "seconds before a lost worker's workloads are dispatched again"),
    ):
        parser.add_argument(flag, type=parse, help=f"{meaning} (default: %(default)s)")
    parser.set_defaults(**vars(Settings()))
    run(parser, start)


if __name__ == "__main__":
    main()
