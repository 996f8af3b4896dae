"""The wrong decisions that `--bug` can put in place of the right ones."""

from contextlib import AbstractContextManager

from .remotes import Remote, Remotes


class SharedLock(Remotes):
    """Connects under the lock of the whole map, as in kubernetes-sigs/kueue #11297."""

    def connect_lock(self, remote: Remote) -> AbstractContextManager[object]:
        return self._lock


BUGS: dict[str, type[Remotes]] = {"shared-lock": SharedLock}
