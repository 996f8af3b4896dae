"""What the runs of one process share: the background loop, Toxiproxy and the idle clusters."""

import contextlib
import secrets
import time
from pathlib import Path

from unkind.clusters.local import LocalPlane
from unkind.clusters.pool import Pool
from unkind.links import Toxiproxy
from unkind.settings import Settings
from unkind.system.background import Background
from unkind.system.certificates import Authority
from unkind.system.ports import LOOPBACK
from unkind.system.scratch import Scratch, sweep


def default_out() -> Path:
    return Path("unkind-runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}").absolute()


class Workshop:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        sweep()
        with contextlib.ExitStack() as cleanup:
            self.scratch = Scratch()
            cleanup.callback(self.scratch.remove)
            self.background = Background()
            cleanup.callback(self.background.close)
            self.authority = Authority()
            self.tls = self.authority.server(LOOPBACK, "localhost").server_context(self.scratch.path)
            self.pool = Pool(LocalPlane, self.scratch, self.background)
            cleanup.callback(self.pool.close)
            self._cleanup = cleanup.pop_all()
        self._toxiproxy: Toxiproxy | None = None

    def toxiproxy(self) -> Toxiproxy:
        if self._toxiproxy is None or not self._toxiproxy.is_alive:
            self._toxiproxy = Toxiproxy(self.scratch.path)
            self._cleanup.callback(self._toxiproxy.close)
        return self._toxiproxy

    def close(self) -> None:
        self._cleanup.close()
