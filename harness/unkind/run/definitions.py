"""Puts an operator's CRDs into a cluster with as few writes as it can: each write of a large one costs a second."""

import copy
from concurrent.futures import ThreadPoolExecutor

from unkind.clusters.definitions import Definitions
from unkind.kube.applying import MERGER
from unkind.kube.client import CRDS, Client
from unkind.kube.connection import JSON_PATCH, METADATA_ONLY
from unkind.model.objects import Object

_MOST_AT_ONCE = 4


def install(client: Client, made: Definitions, crds: list[Object]) -> list[Object]:
    """Returns them as stored, once all are served."""
    resource = client.discovery.preferred[CRDS]
    listing = client.connection.request("GET", resource.path(), headers=METADATA_ONLY)
    present = {crd["metadata"]["name"] for crd in listing["items"] or []}
    spared, made.spared = made.spared, {}

    def write(crd: Object) -> Object:
        name = crd["metadata"]["name"]
        if name in spared:
            if (conversion := made.conversion_for(crd)) == spared[name]["spec"]["conversion"]:
                return spared[name]
            patch = [{"op": "replace", "path": "/spec/conversion", "value": conversion}]
            query = {"fieldManager": MERGER}
            return client.connection.request("PATCH", resource.path(name=name), patch, query=query, headers=JSON_PATCH)
        if name in present:
            return client.apply(crd, None)
        stored = client.apply_absent(crd)
        made.add(copy.deepcopy(crd), stored)
        return stored

    with ThreadPoolExecutor(_MOST_AT_ONCE, "unkind-crd") as threads:
        stored = list(threads.map(write, {crd["metadata"]["name"]: crd for crd in crds}.values()))
    client.await_served(stored, are_new=True)
    return stored
