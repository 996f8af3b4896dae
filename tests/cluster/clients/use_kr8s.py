"""Works on ConfigMaps with kr8s, and prints what it saw."""

import asyncio
import json
import sys

import kr8s.asyncio
from kr8s.asyncio.objects import ConfigMap


async def main(namespace):
    api = await kr8s.asyncio.api()
    given = api.get("configmaps", namespace=namespace, label_selector="given")
    listed = {item.name: dict(item.data) async for item in given}

    copy = await ConfigMap({"metadata": {"name": "copy", "namespace": namespace}, "data": listed["large"]})
    await copy.create()
    events = []
    async for action, item in api.watch("configmaps", namespace=namespace, field_selector="metadata.name=copy"):
        events.append([action, dict(item.data)])
        if action == "ADDED":
            await copy.patch({"data": {"step": "patched"}})
            await copy.refresh()
            await copy.delete()
        elif action == "DELETED":
            break
    print(json.dumps({"listed": listed, "events": events}))


asyncio.run(main(sys.argv[1]))
