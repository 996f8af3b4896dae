import argparse
import time

from ..resources import quantities, quantity
from ..runtime.client import Client
from ..runtime.process import argument_parser, run, seconds
from .agent import Agent, Decisions
from .bugs import BUGS
from .node import HEARTBEAT_PERIOD, Node
from .release import Release


def amount(text: str) -> str:
    if quantity(text) <= 0:
        raise argparse.ArgumentTypeError(f"{text} is out of range: give more than 0, such as 4 or 8Gi")
    return text


def start(client: Client, options: argparse.Namespace) -> None:
    release = Release.of(client)
    capacity = {"cpu": options.cpu, "memory": options.memory, "ephemeral-storage": "100Gi", "pods": "110"}
    node = Node(client, options.node_name, capacity, release)
    # First, so that the pods of somebody else's node are never touched.
    node.heartbeat()
    decisions = BUGS.get(options.bug, Decisions())
    Agent(client, options.node_name, quantities(capacity), release, options.resync, decisions).start()
    while True:
        time.sleep(HEARTBEAT_PERIOD)
        node.heartbeat()


if __name__ == "__main__":
    parser = argument_parser("resize", "Own a node, and resize its pods in place.", BUGS)
    parser.add_argument("--node-name", default="resize-agent", metavar="NAME", help="default: %(default)s")
    parser.add_argument("--cpu", type=amount, default="4", help="what the node offers (default: %(default)s)")
    parser.add_argument("--memory", type=amount, default="8Gi", help="what the node offers (default: %(default)s)")
    parser.add_argument(
        "--resync",
        type=seconds,
        default=60,
        metavar="SECONDS",
        help="sync a pod this often even if nothing has happened (default: %(default)s)",
    )
    run(parser, start)
