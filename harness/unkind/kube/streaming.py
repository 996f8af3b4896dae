"""The client for work on the background loop: many watches at once, none of them repaired silently."""

from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import aiohttp
import orjson

from unkind.kube.connection import (
    JSON_HEADERS,
    REQUEST_TIMEOUT,
    Connection,
    Unreachable,
    decode,
    encode,
    with_query,
)
from unkind.model.errors import ApiError
from unkind.model.objects import Object

NETWORK_ERRORS = (aiohttp.ClientError, OSError, TimeoutError)


def open_session(connection: Connection, *, with_identity: bool = True) -> aiohttp.ClientSession:
    """A session with none of aiohttp's limits or additions."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=connection.tls(with_identity=with_identity), limit=0),
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        auto_decompress=False,
        read_bufsize=1 << 18,
    )


async def batches_of_lines(response: aiohttp.ClientResponse) -> AsyncIterator[list[bytes]]:
    """Whole lines as they arrive, however long."""
    unfinished: list[bytes] = []
    async for chunk in response.content.iter_any():
        unfinished.append(chunk)
        if b"\n" in chunk:
            *lines, rest = b"".join(unfinished).split(b"\n")
            unfinished = [rest]
            yield [line for line in lines if line]


class AsyncClient:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._session = open_session(connection)

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Object:
        try:
            async with self._send(method, with_query(path, query), body, headers, REQUEST_TIMEOUT) as response:
                return decode(method, path, response.status, await response.read())
        except NETWORK_ERRORS as error:
            raise self._unreachable(error) from None

    async def watch(
        self, path: str, revision: int, *, on_open: Callable[[], None] | None = None, **query: object
    ) -> AsyncIterator[tuple[str, Object]]:
        """(action, object) until the server ends the watch. An ERROR event is raised as ApiError."""
        query |= {"watch": 1, "resourceVersion": revision, "allowWatchBookmarks": "true"}
        try:
            async with self._send("GET", with_query(path, query), None, None, None) as response:
                if response.status != 200:
                    decode("WATCH", path, response.status, await response.read())
                if on_open:
                    on_open()
                async for lines in batches_of_lines(response):
                    for event in map(orjson.loads, lines):
                        if event["type"] == "ERROR":
                            raise ApiError(event["object"].get("code", 500), event["object"].get("message", ""))
                        yield event["type"], event["object"]
        except NETWORK_ERRORS as error:
            raise self._unreachable(error) from None

    async def close(self) -> None:
        await self._session.close()

    def _send(
        self, method: str, target: str, body: Any, headers: Mapping[str, str] | None, timeout: float | None
    ) -> "aiohttp.client._RequestContextManager":
        return self._session.request(
            method,
            self._connection.server + target,
            data=encode(body),
            headers={**JSON_HEADERS, **self._connection.credentials(), **(headers or {})},
            timeout=aiohttp.ClientTimeout(total=timeout),
            server_hostname=self._connection.server_name,
        )

    def _unreachable(self, error: BaseException) -> Unreachable:
        return Unreachable(f"The apiserver at {self._connection.server} did not answer: {error!r}")
