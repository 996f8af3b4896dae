"""Requests over HTTP/2. The h2 library does the protocol; this gives each stream its task and its share of a window."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import cast

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes, Settings

from unkind.proxy.caller import Caller, Headers
from unkind.system.background import Tasks

_WINDOW = 1 << 22
_SETTINGS = {
    SettingCodes.MAX_CONCURRENT_STREAMS: 1000,
    SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW,
    SettingCodes.MAX_HEADER_LIST_SIZE: 1 << 20,
}
# The apiserver judges a request's headers, and has written those of the answer.
_CONFIGURATION = H2Configuration(
    client_side=False,
    validate_inbound_headers=False,
    normalize_inbound_headers=False,
    validate_outbound_headers=False,
    normalize_outbound_headers=False,
)


class Http2Connection(asyncio.Protocol):
    def __init__(
        self, handler: Callable[[Caller], Awaitable[None]], tasks: Tasks, open_ones: set["Http2Connection"]
    ) -> None:
        self._handler, self._tasks, self._open_ones = handler, tasks, open_ones
        self.h2 = H2Connection(_CONFIGURATION)
        self.h2.local_settings = Settings(client=False, initial_values=_SETTINGS)
        self.h2.decoder.max_header_list_size = _SETTINGS[SettingCodes.MAX_HEADER_LIST_SIZE]
        self.streams: dict[int, Stream] = {}
        self.is_congested = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._open_ones.add(self)
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(_WINDOW)
        self.flush()

    def connection_lost(self, exc: Exception | None) -> None:
        self._open_ones.discard(self)
        self._abandon_streams()

    def pause_writing(self) -> None:
        self.is_congested = True

    def resume_writing(self) -> None:
        self.is_congested = False
        self._send_backlogs()

    def data_received(self, data: bytes) -> None:
        try:
            happened = self.h2.receive_data(data)
        except ProtocolError:
            return self.close()  # with the GOAWAY that says why
        has_more_room = False
        for event in happened:
            if isinstance(event, events.RequestReceived):
                self.streams[event.stream_id] = Stream(self, event)
            elif isinstance(event, events.DataReceived):
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                if stream := self.streams.get(event.stream_id):
                    stream.parts.append(event.data)
            elif isinstance(event, events.StreamEnded) and (stream := self.streams.get(event.stream_id)):
                stream.task = self._tasks.spawn(stream.answer(self._handler))
            elif isinstance(event, events.StreamReset) and (stream := self.streams.get(event.stream_id)):
                stream.abandon()
            elif isinstance(event, events.WindowUpdated | events.RemoteSettingsChanged):
                has_more_room = True
            elif isinstance(event, events.ConnectionTerminated):
                return self.close()
        if has_more_room:
            self._send_backlogs()
        return self.flush()

    def flush(self) -> None:
        if (data := self.h2.data_to_send()) and not self.transport.is_closing():
            self.transport.write(data)

    def close(self) -> None:
        self.flush()
        self.transport.close()
        self._abandon_streams()

    def _send_backlogs(self) -> None:
        for stream in tuple(self.streams.values()):
            stream.send_backlog()

    def _abandon_streams(self) -> None:
        for stream in tuple(self.streams.values()):
            stream.abandon()


class Stream(Caller):
    def __init__(self, connection: Http2Connection, request: events.RequestReceived) -> None:
        fields = [(name.decode("latin-1"), value.decode(errors="surrogateescape")) for name, value in request.headers]
        pseudo, headers = dict(fields), [field for field in fields if not field[0].startswith(":")]
        super().__init__(pseudo.get(":method", ""), pseudo.get(":path", ""), headers, connection)
        self._connection, self._h2, self._id = connection, connection.h2, request.stream_id
        self.parts: list[bytes] = []
        self.task: asyncio.Task[None] | None = None
        self._backlog = memoryview(b"")  # what the sender has no room for yet
        self._drained: asyncio.Future[None] | None = None
        self._has_begun = self._is_complete = self._is_over = False
        if self.header("expect").lower() == "100-continue":
            with contextlib.suppress(ProtocolError):  # the same packet may have reset it
                self._h2.send_headers(self._id, [(b":status", b"100")])

    async def answer(self, handler: Callable[[Caller], Awaitable[None]]) -> None:
        self.body, self.parts = b"".join(self.parts), []
        try:
            await handler(self)
        except BaseException:
            self.hang_up()
            raise
        if not self._has_begun:
            self.hang_up()
        self._is_complete = True
        self.send_backlog()

    def reply(self, status: int, headers: Headers, body: bytes) -> None:
        self._send_head(status, [*headers, ("content-length", str(len(body)))])
        self._backlog, self._is_complete = memoryview(body), True
        self.send_backlog()

    async def begin(self, status: int, headers: Headers) -> None:
        self._send_head(status, headers)
        self._connection.flush()

    async def write(self, data: bytes) -> None:
        self._backlog = memoryview(data)
        self.send_backlog()
        if self._backlog:
            self._drained = asyncio.get_running_loop().create_future()
            await self._drained

    def disconnect(self) -> None:
        self._connection.close()

    def hang_up(self) -> None:
        # What an apiserver does when it aborts one request. Unlike a refused stream, no client repeats it unasked.
        if not self._is_over:
            self._h2.reset_stream(self._id, ErrorCodes.INTERNAL_ERROR)
            self._end()
            self._connection.flush()

    def abandon(self) -> None:
        self._end()
        if self.task:
            self.task.cancel()

    def send_backlog(self) -> None:
        h2 = self._h2
        while not self._is_over and (self._backlog or self._is_complete):
            room = 0 if self._connection.is_congested else max(h2.local_flow_control_window(self._id), 0)
            size = min(room, h2.max_outbound_frame_size)
            if self._backlog and not size:
                break
            frame, self._backlog = self._backlog[:size], self._backlog[size:]
            is_last = self._is_complete and not self._backlog
            if frame:
                h2.send_data(self._id, bytes(frame), end_stream=is_last)
            else:
                h2.end_stream(self._id)  # which needs no window
            if is_last:
                self._end()
        self._connection.flush()
        if self._drained and not self._drained.done() and not self._backlog:
            self._drained.set_result(None)

    def _send_head(self, status: int, headers: Headers) -> None:
        self._has_begun = True
        if not self._is_over:
            fields = [(name.lower().encode(), value.encode(errors="surrogateescape")) for name, value in headers]
            self._h2.send_headers(self._id, [(b":status", b"%d" % status), *fields])

    def _end(self) -> None:
        self._is_over = True
        self._connection.streams.pop(self._id, None)
