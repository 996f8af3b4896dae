"""The names that the image and the cluster's configuration must agree on."""

from unkind.tools import catalog

REPOSITORY = "localhost/unkind"  # of the images inside a node; nothing is ever pulled from it


def image_name(kubernetes: str) -> str:
    return f"localhost/unkind-node:v{catalog.kubernetes_version(kubernetes)}"


def tag_of(program: str, kubernetes: str) -> str:
    return catalog.package_of(program).version or kubernetes
