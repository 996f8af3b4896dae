"""A kind node image built from packages, for machines that reach no image registry."""

from unkind.clusters.kind.node_image.builder import build
from unkind.clusters.kind.node_image.config import adapt
from unkind.clusters.kind.node_image.dns import start_dns
from unkind.clusters.kind.node_image.names import image_name

__all__ = ["adapt", "build", "image_name", "start_dns"]
