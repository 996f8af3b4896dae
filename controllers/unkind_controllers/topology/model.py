"""Keys and events, and the order of the locks."""

import threading
from collections.abc import Callable
from enum import IntEnum
from typing import Any, Literal, NamedTuple

Object = dict[str, Any]


class Key(NamedTuple):
    type: str
    cluster: str
    namespace: str
    name: str


class NodeEvent(NamedTuple):
    action: Literal["add", "update", "delete", "related-update"]
    key: Key


class RelationEvent(NamedTuple):
    action: Literal["add", "delete"]
    source: Key
    target: Key


Event = NodeEvent | RelationEvent


class UnknownKey(KeyError):
    """No such object is in the graph. A placeholder does not count."""


class LockRank(IntEnum):
    """A thread may take a lock only while all that it holds have a lower rank. No callback runs under either."""

    GRAPH = 1
    QUEUE = 2


LockFactory = Callable[[LockRank], "threading.Lock"]


def plain_lock(rank: LockRank) -> "threading.Lock":
    return threading.Lock()
