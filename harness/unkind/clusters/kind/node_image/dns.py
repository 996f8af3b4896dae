"""The cluster's DNS, from what the image holds."""

from unkind.clusters.kind.node import NodeContainer

_SCRIPT = "/kind/bin/start-dns"


def start_dns(control_plane: NodeContainer) -> None:
    """An image that an earlier release of unkind built has none, and serves as it did."""
    control_plane.run("sh", "-c", f"[ ! -e {_SCRIPT} ] || {_SCRIPT}")
