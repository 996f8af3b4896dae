"""The tokens with which a controller logs in on one of its ways: new ones, and the revocation of old ones."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from unkind.checks.revocations import revocation
from unkind.model.errors import UsageError
from unkind.proxy.keyring import Keyring
from unkind.run.cluster import RecordedCluster
from unkind.run.context import RunContext
from unkind.runners.container.tokens import Account, NoTokenError, Tokens

_FOR_A_DAY = {"expirationSeconds": 86400}


class Credentials:
    """The kubeconfig has a token of the proxy's own. A pod's file has its ServiceAccount's, if there is one."""

    def __init__(
        self, run: RunContext, cluster: RecordedCluster, controller: str, keyring: Keyring, kubeconfig: Path
    ) -> None:
        self._run, self._cluster, self._keyring, self._kubeconfig = run, cluster, keyring, kubeconfig
        self._controller = controller
        self.on_change: Callable[[], None] = lambda: None
        self.account_tokens: Callable[[], Tokens | None] = lambda: self._own  # an installed operator's are its pod's
        self._own: Tokens | None = None
        self._has_started = False
        self._lock = threading.RLock()

    @property
    def token(self) -> str:
        return self._keyring.identity or self._keyring.newest

    @property
    def has_old_tokens(self) -> bool:
        return self._keyring.has_old

    def act_as(self, account: Account) -> None:
        cluster = self._cluster
        self._own = Tokens(account, cluster.plane.connection, is_down=cluster.is_down, on_change=self._publish)
        self._run.cleanup.callback(self._own.close)
        with contextlib.suppress(NoTokenError):  # the test may yet make the account
            self._own.get(_FOR_A_DAY)  # so that even its first start can fall into an outage

    def prepare_start(self) -> None:
        """The old tokens stay valid, as the test or a Secret may have a copy of the kubeconfig."""
        if self._own:
            if self._own.is_empty:
                self._cluster.await_apiserver()
                self._own.get(_FOR_A_DAY)
            else:
                self._own.rotate_when_possible()
            self._own.keep_renewing(self._run.journal.fail)
        if self._has_started:
            self._renew_kubeconfig()
        self._has_started = True
        self._publish()

    def rotate(self) -> None:
        if tokens := self.account_tokens():
            self._cluster.await_apiserver()
            if tokens is self._own:
                tokens.get(_FOR_A_DAY)
            tokens.rotate()
        self._renew_kubeconfig()
        self._publish()
        self._run.step(f"rotate the token of {self._controller} on {self._cluster.name}")

    def revoke_old(self) -> None:
        replaced = tokens.replaced() if (tokens := self.account_tokens()) else set()
        self._publish()  # a renewal may be under way
        with self._lock:
            self._run.journal.add(revocation(self._controller, self._cluster.name))  # before the first 401
            self._keyring.revoke_old(replaced)

    def _publish(self) -> None:
        with self._lock:
            if self._own and not self._own.is_empty:
                self._keyring.identity = self._own.get(_FOR_A_DAY)
            self.on_change()

    def _renew_kubeconfig(self) -> None:
        """In one step, and with whatever the test has changed in it."""
        with self._lock:
            old, text, upcoming = (
                self._keyring.newest,
                self._kubeconfig.read_text(),
                self._kubeconfig.with_suffix(".new"),
            )
            self._keyring.issue()
            upcoming.touch(0o600)
            upcoming.write_text(text.replace(old, self._keyring.newest))
            upcoming.replace(self._kubeconfig)


def rotate(holders: Sequence[Credentials]) -> None:
    _verify(holders)
    for holder in holders:
        holder.rotate()


def revoke_old(holders: Sequence[Credentials]) -> None:
    _verify(holders)
    if not any(holder.has_old_tokens for holder in holders):
        raise UsageError("There is no old token to revoke. Call rotate_token(keep_old=True) first.")
    for holder in holders:
        holder.revoke_old()


def _verify(holders: Sequence[Credentials]) -> None:
    """So that a replica which has to refuse does so before another has been changed."""
    for holder in holders:
        holder.account_tokens()
