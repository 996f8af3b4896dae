"""A streaming list as an apiserver whose cache lags would send it."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

import aiohttp

from unkind.kube.streaming import batches_of_lines
from unkind.model.calls import Call
from unkind.model.objects import Object
from unkind.proxy import answers, past, wire

Send = Callable[[str, bool], AbstractAsyncContextManager[aiohttp.ClientResponse]]  # a target; is it a list?


async def streaming_list(
    call: Call, revision: int, live: aiohttp.ClientResponse, send: Send
) -> AsyncIterator[list[bytes]]:
    """`live` is the real one. It shows that the server has streaming lists, and how it ends their initial events."""
    end = await _end_of_listing(live) if call.flag("allowWatchBookmarks") else {}
    live.close()
    if end is None or end.get("type") == "ERROR":
        yield [wire.watch_line("ERROR", end["object"])] if end else []
        return
    async with send(past.list_target(call, revision, 0), True) as response:
        if response.status != 200:
            yield [await _error(response)]
            return
        listing = await response.json()
    lines = [wire.watch_line("ADDED", obj) for obj in _objects(listing)]
    yield [*lines, wire.watch_line("BOOKMARK", _as_of(end["object"], revision))] if end else lines
    rest = wire.with_parameters(call, resourceVersion=revision, resourceVersionMatch=None, sendInitialEvents=None)
    async with send(rest, False) as response:
        if response.status != 200:
            yield [await _error(response)]
            return
        async for lines in batches_of_lines(response):
            yield lines


async def _end_of_listing(live: aiohttp.ClientResponse) -> Object | None:
    async for lines in batches_of_lines(live):
        for event in map(wire.parse_json, lines):
            if event["type"] == "ERROR" or (event["type"] == "BOOKMARK" and wire.ends_listing(event["object"])):
                return dict(event)
    return None


async def _error(response: aiohttp.ClientResponse) -> bytes:
    status = wire.parse_json(body := await response.read())
    if not isinstance(status, dict):
        status = answers.status_object(response.status, body.decode(errors="replace").strip())
    return wire.watch_line("ERROR", status)


def _objects(listing: Object) -> list[Object]:
    if "rows" not in listing:
        kind = {"kind": listing["kind"].removesuffix("List"), "apiVersion": listing["apiVersion"]}
        return [kind | item for item in listing["items"] or []]
    # A watch sends a table for each row, with the columns in the first alone.
    tables = [listing | {"rows": [row]} for row in listing["rows"] or []]
    for table in tables:
        metadata = wire.subject_of(table)["metadata"]
        table["metadata"] = {"resourceVersion": metadata["resourceVersion"]}
    return tables[:1] + [table | {"columnDefinitions": None} for table in tables[1:]]


def _as_of(bookmark: Any, revision: int) -> Any:
    for each in (bookmark, wire.subject_of(bookmark)):
        each["metadata"]["resourceVersion"] = str(revision)
    return bookmark
