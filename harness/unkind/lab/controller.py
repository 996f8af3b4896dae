"""The test's handle on a controller."""

import os
import re
from pathlib import Path
from typing import Protocol

from unkind.lab.link import Link
from unkind.lab.webhook import Webhook
from unkind.model.units import Duration, seconds
from unkind.run.controller import ManagedController
from unkind.run.run import Run

_STAMP = re.compile(r"^ *[0-9]+\.[0-9]{3} ", re.MULTILINE)


class Named(Protocol):
    name: str


class Controller(Link):
    """Any executable, run against a cluster, and its own link to that cluster. Made by `Lab.controller`."""

    def __init__(self, run: Run, managed: ManagedController) -> None:
        super().__init__(run, managed.way)
        self._managed, self._supervisor = managed, managed.supervisor
        self.name: str = managed.name

    @property
    def pid(self) -> int | None:
        """None while it is not running."""
        return self._supervisor.pid

    @property
    def log(self) -> str:
        """What it has printed so far, through all its restarts."""
        return _STAMP.sub("", self._supervisor.log.read_text(errors="replace"))

    def start(self) -> None:
        self._supervisor.start()

    def stop(self, *, within: Duration = "10s") -> bool:
        """SIGTERM, and SIGKILL if it is still there after `within`. Returns False if it needed SIGKILL."""
        return self._supervisor.stop(seconds(within))

    def kill(self) -> None:
        self._supervisor.kill()

    def restart(self) -> None:
        """SIGKILL, then a new start."""
        self._supervisor.restart()

    def wait_for_exit(self, *, within: Duration = "30s", check: str | None = None) -> int:
        """Returns its exit code. It is a check like `eventually`, and `check` is its name."""
        return self._supervisor.wait_for_exit(seconds(within), check)

    def link(self, cluster: Named) -> Link:
        """Its own way to another cluster. Hand it the link's kubeconfig."""
        return Link(self._run, self._managed.way_to(self._run.clusters[cluster.name]))

    def webhook(self, *, port: int | None = None, cert_dir: str | os.PathLike[str] | None = None) -> Webhook:
        """Prepares its admission webhook, with a free port and a private folder unless it insists on its own."""
        served = self._managed.webhook(port, None if cert_dir is None else Path(cert_dir))
        return Webhook(self._run, served.target, served, served.renew_certificate)
