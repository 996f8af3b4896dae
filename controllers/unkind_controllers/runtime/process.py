"""What every controller's `__main__` needs: options, logging, signals and an exit code."""

import argparse
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable
from typing import NoReturn

from .client import Client, KubeconfigError

log = logging.getLogger(__name__)


def argument_parser(name: str, description: str, bugs: Iterable[str]) -> argparse.ArgumentParser:
    """A parser with the shared options, to which a controller adds its own."""
    parser = argparse.ArgumentParser(prog=f"python -m unkind_controllers.{name}", description=description)
    parser.add_argument("--kubeconfig", default=os.environ.get("KUBECONFIG"), help="default: $KUBECONFIG")
    parser.add_argument("--bug", choices=sorted(bugs), help="run with this known bug")
    parser.add_argument("--verbose", action="store_true", help="log at debug level")
    return parser


def seconds(text: str) -> float:
    if not 0 < (value := float(text)) <= 86400:
        raise argparse.ArgumentTypeError(f"{text} is out of range: give more than 0 seconds, up to a day")
    return value


def run(parser: argparse.ArgumentParser, start: Callable[[Client, argparse.Namespace], object]) -> NoReturn:
    """Call `start`, which may block or return, and live on until a signal (exit 0) or a thread dies (1)."""
    options = parser.parse_args()
    if not options.kubeconfig:
        parser.error("no cluster is named: pass --kubeconfig or set KUBECONFIG (~/.kube/config is never assumed)")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(threadName)s: %(message)s")
    if options.verbose:
        logging.getLogger("unkind_controllers").setLevel(logging.DEBUG)

    threading.excepthook = _thread_died
    # A signal can land on any thread, and only this pipe is then sure to wake the main one.
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    for signum in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signum, lambda *_: None)
    try:
        client = Client.from_path(options.kubeconfig)
    except KubeconfigError as error:
        parser.error(str(error))
    threading.Thread(target=start, args=(client, options), name="start", daemon=True).start()
    os.read(signals, 1)
    _exit(0)


def _thread_died(death: threading.ExceptHookArgs) -> NoReturn:
    log.critical("exiting, because this thread died", exc_info=death.exc_value)
    _exit(1)


def _exit(code: int) -> NoReturn:
    # All state is in the cluster, so there is nothing to save and no reason to wait for a blocked thread.
    sys.stdout.flush()
    os._exit(code)
