import argparse

from ..runtime.client import Client
from ..runtime.process import argument_parser, run, seconds
from .bugs import BUGS
from .controller import Scheduler, wait_for_handlers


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
