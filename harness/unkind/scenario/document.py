"""A scenario's own keys, and the clusters and controllers that it declares."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from unkind.clusters.flags import read_flags
from unkind.clusters.node_loss import heartbeat_for, with_node_timeout
from unkind.clusters.plane import CLIENT_COMPONENTS, check_nodes
from unkind.faults.target import Sort
from unkind.lab.lab import NAME
from unkind.model.errors import UsageError
from unkind.model.spec import Mistake, Seconds, read_by
from unkind.model.units import quantity
from unkind.run.targets import sort_of
from unkind.scenario.keys import Keys, Positive, Scalar, Text, Whole, at
from unkind.scenario.release import ReleaseKeys
from unkind.settings import existing_file
from unkind.tools.catalog import kubernetes_version

_NAMED = Field(json_schema_extra={"propertyNames": {"pattern": f"^{NAME.pattern}$"}})


def _name(name: str) -> str:
    if not NAME.fullmatch(str(name)):
        raise UsageError(f"'{name}' cannot be a name. Use letters, digits, '-', '_' and '.'.")
    return name


class ClusterKeys(Keys):
    nodes: Whole = 1
    kubernetes: Text | None = None
    feature_gates: dict[str, bool] | None = None
    capacity: dict[str, Scalar] | None = None
    real_kubelet: bool = False
    kind_config: Text | None = None
    flags: dict[str, list[Text]] = Field(
        default={}, description="For kube-apiserver, kube-controller-manager or kube-scheduler."
    )
    node_timeout: Seconds | None = Field(
        default=None, description="In how long a lost node's pods are evicted; 10s or more."
    )

    def verify(self, folder: Path) -> None:
        at("nodes", check_nodes, self.nodes)
        if self.kubernetes:
            at("kubernetes", kubernetes_version, self.kubernetes)
        if self.kind_config:
            at("kindConfig", existing_file, folder / self.kind_config)
        for amount in (self.capacity or {}).values():
            at("capacity", quantity, amount)
        flags = at("nodeTimeout", with_node_timeout, at("flags", read_flags, self.flags, folder), self.node_timeout)
        at("flags" if self.node_timeout is None else "nodeTimeout", heartbeat_for, flags, self.nodes)


class WebhookKeys(Keys):
    port: Positive | None = None
    cert_dir: Text | None = None


_Name = Annotated[str, read_by(_name)]
_Cluster = Annotated[ClusterKeys, read_by(lambda keys: {} if keys is None else keys, ClusterKeys | None)]
_Webhook = Annotated[
    WebhookKeys | None, read_by(lambda on: {} if on is True else None if on is False else on, bool | WebhookKeys)
]


class ControllerKeys(ReleaseKeys):
    model_config = ConfigDict(json_schema_extra={"anyOf": [{"required": ["command"]}, {"required": ["install"]}]})

    namespace: Text | None = Field(None, description="For the installed objects that name none.")
    within: Seconds = Field(60, description="How long an install may take to be ready.")
    env: dict[str, Scalar] = Field({})
    cwd: Text = "."
    cluster: Text | None = None
    service_account: Text | None = None
    in_cluster: bool = False
    on_exit: Literal["fail", "restart", "ignore"] = "fail"
    allow_idle: bool = False
    webhook: _Webhook = None
    links: dict[str, Text] = Field({}, description="For each other cluster, the variable for its kubeconfig's path.")

    def verify(self, name: str, folder: Path) -> None:
        if name in CLIENT_COMPONENTS or sort_of(name) is Sort.PART:
            raise UsageError(f"'{name}' is a part of the cluster, and needs no declaring. Rename this controller.")
        given = self.model_dump(by_alias=True, exclude_unset=True)
        if self.install is not None:
            for key in sorted(given.keys() & {"serviceAccount", "inCluster", "webhook"}):
                raise Mistake(f"With 'install', the manifests settle that. Remove '{key}'.", key)
        elif self.command is None:
            raise Mistake("'command' is missing. Add it, or 'install'.", "command")
        elif isinstance(self.command, dict):
            raise Mistake("A command for each workload needs 'install'. Add that, or write one command.", "command")
        else:
            for key in sorted(given.keys() & {"values", "leaveOut", "namespace", "within"}):
                raise Mistake(f"'{key}' needs 'install'. Add that, or remove this.", key)
        if not self.runs_kubectl:
            self.verify_programs(self.env, folder / self.cwd)

    @property
    def runs_kubectl(self) -> bool:
        """The one that matches its cluster."""
        return self.install is None and isinstance(self.command, list) and self.command[:1] == ["$(KUBECTL)"]


class Document(Keys):
    api_version: Literal["unkind/v1"]
    kind: Literal["Scenario"]
    name: Text | None = None
    description: str = ""
    clusters: Annotated[dict[_Name, _Cluster], Field(min_length=1), _NAMED] = Field({"main": ClusterKeys()})
    controllers: Annotated[dict[_Name, ControllerKeys], _NAMED] = Field({})
    # Each of these is read by itself, so that a mistake in one does not hide those in the others.
    always: list[Any] = Field([])
    steps: list[Any] = Field(min_length=1)
