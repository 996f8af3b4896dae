import argparse
import logging
import pkgutil
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..runtime.client import Client, KubeconfigError
from ..runtime.process import argument_parser, run
from .bugs import BUGS
from .decisions import Decisions
from .endpoints import Endpoints
from .feed import Feed
from .metrics import TopologyCollector
from .pauses import PausePoints
from .server import Server
from .topology import Topology
from .workloads import RELATIONS, RESOURCES

log = logging.getLogger(__name__)

FIRST_CLUSTER = "main"


class AddCluster(argparse.Action):
    def __call__(self, parser: object, options: argparse.Namespace, text: Any, option: str | None = None) -> None:
        if not re.fullmatch(r"[\w.-]+=.+", text):
            raise argparse.ArgumentError(self, f"write NAME=KUBECONFIG, as in east=east.yaml, not '{text}'")
        name, path = text.split("=", 1)
        if name in (FIRST_CLUSTER, *options.cluster):
            raise argparse.ArgumentError(self, f"the name '{name}' is taken: choose another")
        try:
            options.cluster = options.cluster | {name: Client.from_path(path)}
        except KubeconfigError as error:
            raise argparse.ArgumentError(self, str(error)) from None


def handler(text: str) -> Callable[..., object]:
    try:
        function: object = pkgutil.resolve_name(text)
    except (ImportError, AttributeError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"{error}: give MODULE:FUNCTION, with the module on PYTHONPATH") from None
    if not callable(function):
        raise argparse.ArgumentTypeError(f"{text} is not a function: give MODULE:FUNCTION")
    return function


def seconds(text: str) -> float:
    if not 0 < (value := float(text)) <= 3600:
        raise argparse.ArgumentTypeError(f"{text} is out of range: give more than 0 seconds, up to an hour")
    return value


def port(text: str) -> int:
    if not 0 <= (value := int(text)) <= 65535:
        raise argparse.ArgumentTypeError(f"{text} is out of range: give up to 65535, or 0 for any free port")
    return value


def start(client: Client, options: argparse.Namespace) -> None:
    points = PausePoints() if options.pause_points else None
    topology = Topology(RELATIONS, pause=points, decisions=BUGS.get(options.bug, Decisions()))
    for each in options.on_node:
        topology.on_node(each, timeout=options.handler_timeout)
    for each in options.on_relation:
        topology.on_relation(each, timeout=options.handler_timeout)
    try:
        server = Server(options.port, TopologyCollector(topology))
    except OSError as error:
        raise SystemExit(f"port {options.port} cannot be used ({error.strerror}): choose another --port") from None
    url = f"http://127.0.0.1:{server.server_port}"
    log.info("serving on %s", url)
    if options.url_file:
        options.url_file.write_text(url)
    feed = Feed(topology, {FIRST_CLUSTER: client, **options.cluster}, RESOURCES, options.namespace)
    server.serve(Endpoints(topology, feed, points))


if __name__ == "__main__":
    parser = argument_parser("topology", "Serve a live graph of workloads and their relations.", BUGS)
    add = parser.add_argument
    add("--cluster", action=AddCluster, default={}, metavar="NAME=KUBECONFIG", help=f"one besides '{FIRST_CLUSTER}'")
    add("--namespace", default="", help="watch only this one (default: all)")
    add("--port", type=port, default=0, help="on 127.0.0.1 (default: any free one, which is logged)")
    add("--url-file", type=Path, metavar="PATH", help="write the server's URL here, before watching begins")
    for kind in ("node", "relation"):
        add(f"--on-{kind}", type=handler, action="append", default=[], metavar="MODULE:FUNCTION", help="a handler")
    add("--handler-timeout", type=seconds, default=1, metavar="SECONDS", help="for each call (default: %(default)s)")
    add("--pause-points", action="store_true", help="let any local client hold threads, to force races in tests")
    run(parser, start)
