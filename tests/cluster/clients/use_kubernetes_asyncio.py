"""Works on ConfigMaps with kubernetes_asyncio, and prints what it saw."""

import asyncio
import json
import sys

from kubernetes_asyncio import client, config, watch

PATCHES = {
    "merge-patch+json": {"data": {"merge": "1"}, "unknown": 1},
    "strategic-merge-patch+json": {"data": {"strategic": "1"}},
    "json-patch+json": [{"op": "remove", "path": "/data/merge"}],
    "apply-patch+yaml": {"apiVersion": "v1", "kind": "ConfigMap", "data": {"applied": "1"}},
}


async def answer(call, *arguments, **options):
    response = await call(*arguments, _preload_content=False, **options)
    return [response.status, response.headers.getall("Warning", []), await response.json()]


async def main(namespace):
    await config.load_kube_config()
    async with client.ApiClient() as connection:
        api, rbac = client.CoreV1Api(connection), client.RbacAuthorizationV1Api(connection)
        listing = api.list_namespaced_config_map
        pages = [await listing(namespace, label_selector="given", limit=2)]
        while token := pages[-1].metadata._continue:
            pages.append(await listing(namespace, label_selector="given", limit=2, _continue=token))
        listed = {item.metadata.name: item.data for page in pages for item in page.items}

        copy, odd = {"metadata": {"name": "copy"}, "data": listed["large"]}, {"metadata": {"name": "a:b ü?"}}
        answers = [await answer(api.create_namespaced_config_map, namespace, copy) for _ in range(2)]
        for kind, patch in PATCHES.items():
            options = {"_content_type": f"application/{kind}", "field_manager": kind}
            answers.append(await answer(api.patch_namespaced_config_map, "copy", namespace, patch, **options))
        answers += [
            await answer(api.replace_namespaced_config_map, "copy", namespace, copy),
            await answer(api.delete_namespaced_config_map, "copy", namespace),
            await answer(api.read_namespaced_config_map, "copy", namespace),
            await answer(api.create_namespaced_config_map, namespace, odd),
            await answer(rbac.create_namespaced_role, namespace, odd),
            await answer(rbac.read_namespaced_role, "a:b ü?", namespace),
            await answer(api.get_api_resources),
        ]

        since = {"resource_version": pages[0].metadata.resource_version, "field_selector": "metadata.name=copy"}
        async with watch.Watch().stream(listing, namespace, timeout_seconds=1, **since) as stream:
            events = [[event["type"], event["raw_object"]["data"]] async for event in stream]
        connection.set_default_header("Impersonate-User", "stranger")
        answers.append(await answer(listing, namespace))
    print(json.dumps({"listed": listed, "events": events, "answers": answers}))


asyncio.run(main(sys.argv[1]))
