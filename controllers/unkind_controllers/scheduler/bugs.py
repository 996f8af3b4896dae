"""Wrong answers to one question: when may scheduling begin?"""

from ..runtime.informer import Informer
from .controller import WaitForSync


def _do_not_wait(informer: Informer, timeout: float) -> bool:
    """kubernetes/kubernetes #45220: until the assigned pods load, full nodes look empty."""
    return True


def _wait_for_store(informer: Informer, timeout: float) -> bool:
    """kubernetes/kubernetes #116717: the store is full, but its handlers have not filled the ledger."""
    return informer.wait_for_store(timeout)


BUGS: dict[str, WaitForSync] = {"no-cache-wait": _do_not_wait, "no-handler-wait": _wait_for_store}
