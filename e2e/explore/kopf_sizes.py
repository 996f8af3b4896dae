"""A kopf operator whose handlers may run any number of times, as kopf requires."""

import kopf


@kopf.on.create("widgets")
@kopf.on.update("widgets")
def show_size(spec, patch, **_):
    patch.status["size"] = spec["size"]
