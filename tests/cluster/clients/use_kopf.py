"""Lists, patches and watches a ConfigMap with kopf, and prints what it saw."""

import json
import os
import sys

import kopf

listed, events = {}, []


@kopf.on.event("configmaps", labels={"given": kopf.PRESENT})
async def on_event(type, name, body, patch, **_):
    if type is None:
        listed[name] = dict(body["data"])
        if name == "large":
            patch["data"] = {"step": "patched"}
    else:
        events.append([type, dict(body["data"])])
        print(json.dumps({"listed": listed, "events": events}), flush=True)
        os._exit(0)


kopf.run(standalone=True, namespaces=[sys.argv[1]])
