import argparse
import os
import ssl
from functools import partial
from pathlib import Path

from ..runtime.client import Client
from ..runtime.process import argument_parser, run
from .admission import admit
from .bugs import BUGS
from .controller import Gate
from .references import live_lookup
from .stranded import stranded_pods
from .webhook import Webhook, load_certificate


def certificate(folder: str) -> ssl.SSLContext:
    try:
        return load_certificate(Path(folder))
    except OSError as error:
        raise argparse.ArgumentTypeError(f"put a PEM tls.crt and tls.key in {folder}: {error}") from error


def port(text: str) -> int:
    if not 0 < (number := int(text)) < 65536:
        raise argparse.ArgumentTypeError(f"{text} is out of range: give a port from 1 to 65535")
    return number


def start(client: Client, options: argparse.Namespace) -> None:
    review = partial(admit, lookup_in=partial(live_lookup, client))
    Webhook(options.webhook_host, options.webhook_port, options.certificate, review).start()
    Gate(client, BUGS.get(options.bug, stranded_pods), delete_pods=not options.no_pod_deletion).start()


if __name__ == "__main__":
    parser = argument_parser("gate", "Hold back pods until their ConfigMaps and Secrets exist.", BUGS)
    cert_dir = os.environ.get("UNKIND_WEBHOOK_CERT_DIR")
    parser.add_argument(
        "--webhook-cert-dir",
        dest="certificate",
        type=certificate,
        default=cert_dir,
        required=not cert_dir,
        metavar="DIR",
        help="holds tls.crt and tls.key (default: $UNKIND_WEBHOOK_CERT_DIR)",
    )
    parser.add_argument("--webhook-host", default="127.0.0.1", metavar="ADDRESS", help="default: %(default)s")
    parser.add_argument(
        "--webhook-port",
        type=port,
        default=os.environ.get("UNKIND_WEBHOOK_PORT", "9443"),
        metavar="PORT",
        help="default: $UNKIND_WEBHOOK_PORT, or 9443",
    )
    parser.add_argument("--no-pod-deletion", action="store_true", help="only log the pods that block a StatefulSet")
    run(parser, start)
