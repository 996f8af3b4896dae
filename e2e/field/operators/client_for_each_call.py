"""Lists ConfigMaps with kubernetes_asyncio, with a new client each time. A refusal ends it."""

import asyncio
from datetime import timedelta

from kubernetes_asyncio import client, config

config.incluster_config.TOKEN_REFRESH_PERIOD = timedelta(seconds=1)  # not a minute


async def main():
    config.load_incluster_config()
    while True:
        async with client.ApiClient() as api:
            await client.CoreV1Api(api).list_namespaced_config_map("default")
        await asyncio.sleep(0.1)


asyncio.run(main())
