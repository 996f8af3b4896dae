"""What each node has given away, including bindings that the apiserver has not echoed yet."""

import threading
from dataclasses import dataclass
from fractions import Fraction

from ..resources import Resources, total


@dataclass(frozen=True)
class Charge:
    node: str
    amounts: Resources
    confirmed: bool


class Ledger:
    """Holds one charge for each pod UID, so that the echo of a binding is never counted twice."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._charges: dict[str, Charge] = {}
        self._used: dict[str, Resources] = {}

    def used(self, node: str) -> Resources:
        with self._lock:
            return dict(self._used.get(node, {}))

    def charge_of(self, uid: str) -> Charge | None:
        with self._lock:
            return self._charges.get(uid)

    def reserve(self, uid: str, node: str, amounts: Resources) -> None:
        """Charge a pod that is about to be bound. What the apiserver has confirmed takes precedence."""
        with self._lock:
            if uid not in self._charges:
                self._replace(uid, Charge(node, amounts, confirmed=False))

    def refund(self, uid: str) -> bool:
        """Take back a reservation, and say whether that freed room. A confirmed charge stays."""
        with self._lock:
            charge = self._charges.get(uid)
            return charge is not None and not charge.confirmed and self._replace(uid, None)

    def confirm(self, uid: str, node: str, amounts: Resources) -> bool:
        """Record a pod that was seen on a node, and say whether that freed room."""
        with self._lock:
            return self._replace(uid, Charge(node, amounts, confirmed=True))

    def release(self, uid: str) -> bool:
        """Forget a pod that has left its node, and say whether that freed room."""
        with self._lock:
            return self._replace(uid, None)

    def _replace(self, uid: str, new: Charge | None) -> bool:
        old = self._charges.pop(uid, None)
        if new:
            self._charges[uid] = new
            self._adjust(new.node, new.amounts)
        if not old:
            return False
        self._adjust(old.node, {name: -amount for name, amount in old.amounts.items()})
        kept = new.amounts if new and new.node == old.node else {}
        return any(amount > kept.get(name, Fraction()) for name, amount in old.amounts.items())

    def _adjust(self, node: str, change: Resources) -> None:
        sums = total([self._used.pop(node, {}), change])
        if in_use := {name: amount for name, amount in sums.items() if amount}:
            self._used[node] = in_use
