"""A live graph of Kubernetes objects and their relations. See docs/controllers/topology.md."""

from unkind_controllers.runtime.objects import Resource
from unkind_controllers.topology.feed import Feed
from unkind_controllers.topology.model import Key, NodeEvent, RelationEvent, UnknownKey
from unkind_controllers.topology.relations import ByOwner, ByReference, BySelector
from unkind_controllers.topology.topology import Topology

__all__ = [
    "ByOwner",
    "ByReference",
    "BySelector",
    "Feed",
    "Key",
    "NodeEvent",
    "RelationEvent",
    "Resource",
    "Topology",
    "UnknownKey",
]
