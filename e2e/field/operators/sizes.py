"""A kopf operator. kopf stores what a handler returns in the status, under the handler's name."""

import itertools

import kopf

runs = itertools.count(1)


@kopf.on.create("widgets")
def created(spec, **_):
    return {"size": spec["size"], "runs": next(runs)}


@kopf.on.update("widgets")
def updated(spec, **_):
    return {"size": spec["size"]}
