"""The kind Cluster file for a spec: the user's own, or one of kind-configs/."""

from pathlib import Path

from unkind.clusters.kind.flags import add_flags
from unkind.clusters.plane import ClusterSpec
from unkind.model.errors import UsageError
from unkind.model.objects import Object
from unkind.system.yamlfile import read_documents

_IN_WHEEL = Path(__file__).with_name("configs")


def cluster_config(spec: ClusterSpec) -> Object:
    path = spec.kind_config or _own_file(spec)
    config, *others = read_documents(path) or [None]
    if others:
        raise UsageError(f"{path} has several documents, and kind takes one. Keep only the 'kind: Cluster'.")
    if not isinstance(config, dict) or config.get("kind") != "Cluster":
        raise UsageError(f"{path} is not a kind configuration: it needs 'kind: Cluster'.")
    config.pop("name", None)
    if spec.kind_config is None:
        config["nodes"] = [config["nodes"][0], *({"role": "worker"} for _ in range(spec.nodes - 1))]
    elif sum(node.get("role", "control-plane") == "control-plane" for node in config.get("nodes") or []) > 1:
        raise UsageError(f"{path} has several control-plane nodes, and faults need just one. Remove the others.")
    config["featureGates"] = {**(config.get("featureGates") or {}), **dict(spec.feature_gates)}
    if spec.flags:
        add_flags(config, spec)
    return config


def _own_file(spec: ClusterSpec) -> Path:
    folder = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[4] / "kind-configs"
    if ("InPlacePodVerticalScaling", True) in spec.feature_gates:
        return folder / "resize.yaml"
    return folder / ("multi-node.yaml" if spec.nodes > 1 else "single-node.yaml")
