"""What the runs of one process share: the background loop, Toxiproxy and the idle clusters."""

import contextlib
import secrets
import time
from pathlib import Path

from unkind.clusters.pool import Pool
from unkind.model.errors import HarnessError, UsageError
from unkind.proxy.toxiproxy import Toxiproxy
from unkind.run.backends import Backends
from unkind.system.background import Background
from unkind.system.certificates import Authority
from unkind.system.host import MIB, require_room
from unkind.system.ports import LOOPBACK
from unkind.system.scratch import Scratch, sweep


def default_out(shared_id: str | None = None) -> Path:
    """A new folder, or the one that all who know `shared_id` agree on."""
    name = shared_id[:12] if shared_id else f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    return Path("unkind-runs", name).absolute()


def _install_ahead(backends: Backends) -> None:
    kubernetes = backends.settings.kubernetes
    # The tests may all want another version. A cluster that needs this one tries again, and its run reports why not.
    with contextlib.suppress(HarnessError, UsageError):
        backends.install(backends.for_cluster(kubernetes, simulated=False, real=False), kubernetes)


class SharedResources:
    def __init__(self, backends: Backends) -> None:
        self.backends, self.settings = backends, backends.settings
        sweep()
        if not backends.has_installed:
            _install_ahead(backends)
        with contextlib.ExitStack() as cleanup:
            self.scratch = Scratch()
            cleanup.callback(self.scratch.remove)
            require_room(self.scratch.path, MIB, "TMPDIR")
            self.background = Background()
            cleanup.callback(self.background.close)
            self.authority = Authority()
            self.tls = self.authority.server(LOOPBACK, "localhost").server_context(self.scratch.path)
            self.pool = Pool(backends.provide, self.scratch, self.background, keep=self.settings.keep)
            cleanup.callback(self.pool.close)
            self._cleanup = cleanup.pop_all()
        self._toxiproxy: Toxiproxy | None = None

    def toxiproxy(self) -> Toxiproxy:
        if self._toxiproxy is None or not self._toxiproxy.is_alive:
            self._toxiproxy = Toxiproxy(self.scratch.path)
            self._cleanup.callback(self._toxiproxy.close)
        return self._toxiproxy

    def close(self) -> list[str]:
        """Returns how to reach the clusters that stay up."""
        self._cleanup.close()
        return self.pool.directions
