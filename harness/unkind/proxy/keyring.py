"""The tokens that one route has handed out, and those that it has revoked."""

import secrets
from collections.abc import Iterable

from unkind.model.redaction import SECRETS


class Keyring:
    """The proxy reads it while one other thread changes it, so its sets are replaced and never edited."""

    def __init__(self) -> None:
        self.identity: str | None = None  # what ours stand for: a ServiceAccount's token, or the test's credentials
        self._ours: frozenset[str] = frozenset()
        self._revoked: frozenset[str] = frozenset()
        self.issue()

    @property
    def has_old(self) -> bool:
        return len(self._ours) > 1

    def issue(self) -> None:
        SECRETS.remember(token := secrets.token_urlsafe(24))
        self._ours |= {token}
        self.newest = token

    def revoke_old(self, of_the_apiserver: Iterable[str]) -> None:
        """All of ours but the newest, and those that are given."""
        self._revoked = self._revoked.union(self._ours - {self.newest}, of_the_apiserver)
        self._ours = frozenset([self.newest])

    def exchange(self, token: str) -> str | None:
        """The token to show the apiserver in its place, or None for the test's own credentials."""
        if token in self._ours:
            return self.identity
        # The apiserver cannot revoke one token, and trusts a good one for 10 s. So it is shown one that it refuses.
        return "revoked" if token in self._revoked else token
