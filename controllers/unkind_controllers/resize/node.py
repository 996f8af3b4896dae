"""Registers the agent's node, and keeps it Ready."""

from datetime import UTC, datetime

from ..resources import quantities
from ..runtime.client import Client, ignoring
from ..runtime.objects import NODES, Key, Object, Resource, timestamp, uid_of
from .patience import until_granted
from .release import Release

HEARTBEAT_PERIOD = 10
# As a label it says whose node this is; as a taint it keeps away the pods that expect to be really run.
MARK = "unkind/resize-agent"

_LEASES = Resource("coordination.k8s.io/v1", "leases", "Lease")


class ForeignNode(Exception):
    """The name belongs to a node that this agent did not register."""


class Node:
    def __init__(self, client: Client, name: str, capacity: dict[str, str], release: Release) -> None:
        self._client = client
        self._name = name
        self._capacity = capacity
        self._release = release

    def heartbeat(self) -> None:
        """Register the node if it is missing, report it Ready if it is not, and renew its lease."""
        until_granted(lambda: self._renew_lease(self._registered()))

    def _registered(self) -> Object:
        node = None
        with ignoring(404):
            node = self._client.get(NODES, Key("", self._name))
        if node is None:
            labels = {MARK: "true", "kubernetes.io/hostname": self._name, "kubernetes.io/os": "linux"}
            spec = {"taints": [{"key": MARK, "effect": "NoSchedule"}]}
            metadata = {"name": self._name, "labels": labels}
            return self._client.create(NODES, {"metadata": metadata, "spec": spec, "status": self._status()})
        if MARK not in node["metadata"].get("labels", {}):
            raise ForeignNode(f"node {self._name} exists and has no label {MARK}: choose another --node-name")
        if self._is_current(node["status"]):
            return node
        return self._client.update(NODES, node | {"status": self._status()}, "status")

    def _is_current(self, status: Object) -> bool:
        is_ready = any((each["type"], each["status"]) == ("Ready", "True") for each in status.get("conditions", []))
        return is_ready and quantities(status.get("allocatable")) == quantities(self._capacity)

    def _status(self) -> Object:
        times = dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), timestamp())
        states = {"Ready": "True", "MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False"}
        return {
            "capacity": self._capacity,
            "allocatable": self._capacity,
            "conditions": [{"type": name, "status": state, **times} for name, state in states.items()],
            # No IP address, or network plug-ins would add routes to it.
            "addresses": [{"type": "Hostname", "address": self._name}],
            "nodeInfo": {"kubeletVersion": self._release.version, "operatingSystem": "linux"},
        }

    def _renew_lease(self, node: Object) -> None:
        key = Key("kube-node-lease", self._name)
        owner = {"apiVersion": "v1", "kind": "Node", "name": self._name, "uid": uid_of(node)}
        lease = {
            "metadata": {**key._asdict(), "ownerReferences": [owner]},
            "spec": {
                "holderIdentity": self._name,
                "leaseDurationSeconds": 4 * HEARTBEAT_PERIOD,
                "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            },
        }
        with ignoring(404):
            self._client.patch(_LEASES, key, lease)
            return
        self._client.create(_LEASES, lease)
