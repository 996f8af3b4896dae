"""A simulated node's line to the apiserver, which is silent while the node is down."""

import asyncio

from unkind.clusters.refusals import Patience, is_denial, is_outdated
from unkind.kube.connection import Unreachable
from unkind.kube.streaming import AsyncClient
from unkind.model.errors import ApiError
from unkind.model.objects import Object

PAUSE_AFTER_DENIAL = 0.5


class Line:
    def __init__(self, node: str, client: AsyncClient, awake: asyncio.Event) -> None:
        self.node, self._client, self.awake = node, client, awake

    async def read(self, path: str) -> Object | None:
        """None if there is no such object."""
        return await self._request("GET", path, None, None) or None

    async def write(self, method: str, path: str, body: Object, headers: dict[str, str] | None) -> bool:
        """False if the test's own admission control has turned the write down."""
        return await self._request(method, path, body, headers) is not None

    async def _request(
        self, method: str, path: str, body: Object | None, headers: dict[str, str] | None
    ) -> Object | None:
        """Outlasts an outage. None after a denial, and empty if the object has gone."""
        patience = Patience(self._client, f"The simulated node {self.node}")
        while True:
            await self.awake.wait()
            try:
                return await self._client.request(method, path, body, headers=headers)
            except (ApiError, Unreachable) as error:
                if isinstance(error, ApiError) and (is_denial(error) or is_outdated(error)):
                    return None if is_denial(error) else {}
                await patience.endure(error)
