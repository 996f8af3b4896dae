"""Which node image a kind cluster gets."""

from unkind.clusters.kind import node_image
from unkind.clusters.kind.engine import Engine
from unkind.model.errors import HarnessError
from unkind.tools import cache, catalog

_PULL_TIMEOUT = 900


def preferred(engine: Engine, kubernetes: str) -> str:
    """One that `unkind node-image` has built, or else kind's published one."""
    built = node_image.image_name(kubernetes)
    return built if engine.has_image(built) else f"kindest/node:v{kubernetes}"


def obtain(engine: Engine, kubernetes: str) -> str:
    image = preferred(engine, kubernetes)
    if not engine.has_image(image):
        with catalog.show_progress():
            cache.announce(f"pulling {image} with {engine.name}")
        try:
            engine.run("pull", "--quiet", image, timeout=_PULL_TIMEOUT)
        except HarnessError:
            raise HarnessError(f"{engine.name} cannot pull {image}; {how_to_build(kubernetes)}") from None
    return image


def how_to_build(kubernetes: str) -> str:
    return f"`unkind node-image --kubernetes {kubernetes}` builds a node image from packages"
