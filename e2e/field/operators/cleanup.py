"""A kopf operator with a delete handler, for whose sake kopf adds its finalizer."""

import kopf


@kopf.on.delete("widgets")
def deleted(name, logger, **_):
    logger.info("cleaned up after %s", name)
