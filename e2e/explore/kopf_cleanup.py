"""With this handler, kopf puts a finalizer on each widget."""

import kopf


@kopf.on.delete("widgets")
def release(logger, **_):
    logger.info("released")
