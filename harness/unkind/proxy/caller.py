"""One request as its sender made it, and the way to answer it, whichever version of HTTP it came by."""

from abc import ABC, abstractmethod

Headers = list[tuple[str, str]]


class Caller(ABC):
    """`reply`, `hang_up` and `disconnect` may be called after the sender has gone."""

    def __init__(self, method: str, target: str, headers: Headers, connection: object) -> None:
        self.method, self.target, self.headers, self.connection = method, target, headers, connection
        self.body = b""
        self._values = {name.lower(): value for name, value in headers}

    def header(self, lower_case_name: str) -> str:
        return self._values.get(lower_case_name, "")

    @abstractmethod
    def reply(self, status: int, headers: Headers, body: bytes) -> None:
        """The whole answer."""

    @abstractmethod
    async def begin(self, status: int, headers: Headers) -> None:
        """The head of an answer that is written bit by bit, and ends when its handler returns."""

    @abstractmethod
    async def write(self, data: bytes) -> None: ...

    async def begin_watch(self, headers: Headers) -> int:
        """Returns the status that the sender was given."""
        await self.begin(200, headers)
        return 200

    async def write_events(self, lines: list[bytes]) -> None:
        await self.write(b"\n".join([*lines, b""]))

    @abstractmethod
    def disconnect(self) -> None:
        """Closes its connection."""

    def hang_up(self) -> None:
        """Leaves this request without an answer, and spares any others on its connection."""
        self.disconnect()
