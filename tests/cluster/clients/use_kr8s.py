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

    async def answer(method, url, **options):
        where = {"version": "rbac.authorization.k8s.io/v1", "namespace": namespace, "url": url}
        async with api.call_api(method, raise_for_status=False, **where, **options) as response:
            return [response.status_code, response.headers.get_list("Warning"), response.json()]

    role = json.dumps({"metadata": {"name": "a:b ü"}, "unknown": 1})
    patch = json.dumps([{"op": "add", "path": "/metadata/labels", "value": {"a": "b"}}])
    answers = [
        await answer("POST", "roles", content=role),
        await answer("POST", "roles", content=role),
        await answer("PATCH", "roles/a:b ü", content=patch, headers={"Content-Type": "application/json-patch+json"}),
        await answer("GET", "roles", headers={"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}),
        await answer("DELETE", "roles/none"),
        await answer("GET", "roles", headers={"Impersonate-User": "stranger"}),
    ]
    print(json.dumps({"listed": listed, "events": events, "answers": answers}))


asyncio.run(main(sys.argv[1]))
