"""What a kind Cluster configuration needs in order to boot on the image."""

import copy
from typing import Any

import yaml

from unkind.clusters.kind.node_image.names import REPOSITORY, tag_of
from unkind.model.errors import UsageError

_SUPPORTED = {"ipFamily": ("ipv4",), "kubeProxyMode": ("iptables", "none")}
# kind chooses the version by the release of Kubernetes, and ignores a patch for the other.
_KUBEADM_APIS = ("v1beta3", "v1beta4")


def adapt(config: dict[str, Any], kubernetes: str) -> dict[str, Any]:
    """A copy that names the images inside the node, and leaves DNS to `start_dns`. The user's patches are kept."""
    _refuse_unsupported(config.get("networking") or {})
    adapted = copy.deepcopy(config)
    images = {
        "kind": "ClusterConfiguration",
        "imageRepository": REPOSITORY,
        "etcd": {"local": {"imageTag": tag_of("etcd", kubernetes)}},
    }
    _append(adapted, "kubeadmConfigPatches", yaml.safe_dump(images))
    # A merge patch would replace the phases that kind or the user already skips.
    skip_dns = yaml.safe_dump([{"op": "add", "path": "/skipPhases/-", "value": "addon/coredns"}])
    for version in _KUBEADM_APIS:
        patch = {"group": "kubeadm.k8s.io", "version": version, "kind": "InitConfiguration", "patch": skip_dns}
        _append(adapted, "kubeadmConfigPatchesJSON6902", patch)
    return adapted


def _refuse_unsupported(networking: object) -> None:
    if not isinstance(networking, dict):
        raise UsageError(f"networking in the kind configuration must be a mapping, not {networking!r}.")
    for key, supported in _SUPPORTED.items():
        if (value := networking.get(key)) and value not in supported:
            raise UsageError(
                f"networking.{key} is '{value}', and the node image built from packages supports only "
                f"{' and '.join(supported)}. Change it, or use kind's published node image."
            )


def _append(config: dict[str, Any], key: str, patch: object) -> None:
    patches = config.get(key) or []
    if not isinstance(patches, list):
        raise UsageError(f"{key} in the kind configuration must be a list. Put a '-' before each patch.")
    config[key] = patches if patch in patches else [*patches, patch]
