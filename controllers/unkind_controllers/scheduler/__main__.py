import argparse

from ..runtime.client import Client
from ..runtime.process import argument_parser, run
from .bugs import BUGS
from .controller import Scheduler, wait_for_handlers


def seconds(text: str) -> float:
    if not 0 < (value := float(text)) <= 86400:
        raise argparse.ArgumentTypeError(f"{text} is out of range: give more than 0 seconds, up to a day")
    return value


def start(client: Client, options: argparse.Namespace) -> None:
    wait_for_sync = BUGS.get(options.bug, wait_for_handlers)
    Scheduler(client, options.scheduler_name, wait_for_sync).start(options.sync_timeout)


if __name__ == "__main__":
    parser = argument_parser("scheduler", "Place pods on nodes by their resource requests.", BUGS)
    parser.add_argument(
        "--scheduler-name",
        default="unkind-scheduler",
        metavar="NAME",
        help="place the pods with this spec.schedulerName (default: %(default)s)",
    )
    parser.add_argument(
        "--sync-timeout",
        type=seconds,
        default=120,
        metavar="SECONDS",
        help="exit if nodes and pods take longer than this to load (default: %(default)s)",
    )
    run(parser, start)
