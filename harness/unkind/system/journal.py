"""history.jsonl: written event by event during a run, and read back afterwards."""

import os
import re
import threading
import time
import warnings
import weakref
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from unkind.model.errors import HarnessError, UsageError
from unkind.model.events import EVENT_TYPES, Change, CheckEvent, Delivery, Event, PayloadEvent, Request
from unkind.model.history import History
from unkind.model.redaction import SECRETS

FORMAT = 1
_FIELDS = {kind: [item.name for item in fields(kind) if item.name != "load"] for kind in EVENT_TYPES.values()}
_PAYLOAD_KEYS: dict[type[Event], str] = {Change: "object", Request: "body"}
_PROSE = ("text", "message", "detail", "gap")  # every other field of an event identifies something
_NAMES = ("name", "namespace", "resource", "controller", "cluster", "target")
_OPEN: "weakref.WeakSet[Journal]" = weakref.WeakSet()


class _Payloads:
    """Finds an event's object or body in the file, so that a long history need not fit in memory."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self.spans: dict[int, tuple[int, int]] = {}
        self.unredacted: dict[int, bytes] = {}  # live checks see real values; the file never does
        self.moving = threading.Lock()  # held while the file and the spans are replaced

    def __call__(self, seq: int) -> Any:
        if seq in self.unredacted:
            return orjson.loads(self.unredacted[seq])
        if seq not in self.spans:
            return None
        with self.moving:
            offset, length = self.spans[seq]
            descriptor = os.open(self._path, os.O_RDONLY)
        try:
            record = orjson.loads(os.pread(descriptor, length, offset))
        finally:
            os.close(descriptor)
        return record.get("object", record.get("body"))


class Journal:
    """The run's clock and its history. Any thread may add to it; waits wake when it grows."""

    def __init__(self, path: Path, header: dict[str, Any]) -> None:
        header = {"format": FORMAT, "started": datetime.now(UTC).isoformat(timespec="milliseconds"), **header}
        self.history = History(header)
        if not _OPEN:  # not at the end of the last run, whose failure had yet to be printed
            SECRETS.forget()
        _OPEN.add(self)
        self.redactor = SECRETS
        self.redactor.spare(*re.split(r"[^\w.-]+", str(path.absolute())))  # messages point to the report
        self._learnt = 0
        self._unaware = 0  # how many events were written before the latest secret was known
        self.failure: BaseException | None = None
        self._path = path
        self._origin = time.monotonic()
        self._grown = threading.Condition()
        self._payloads = _Payloads(path)
        self._file = path.open("wb", buffering=0)
        self._size = 0
        self._write(orjson.dumps(header) + b"\n")

    def now(self) -> float:
        return round(time.monotonic() - self._origin, 6)

    def add(self, event: Event, payload: Any = None) -> None:
        with self._grown:
            if self._file.closed:
                return
            event.seq, event.time = len(self.history.events), self.now()
            self.redactor.spare(*[getattr(event, field, None) for field in _NAMES])
            line = self._encode(event, payload)
            self._note_learning()
            if not self._write(line):
                return
            if isinstance(event, PayloadEvent) and payload is not None:
                self._payloads.spans[event.seq] = (self._size - len(line), len(line))
                event.load = self._payloads
            self.history.add(event)
            self._grown.notify_all()

    def add_deliveries(self, deliveries: list[Delivery]) -> None:
        """In one write, which lets a watch keep up with a burst."""
        with self._grown:
            if self._file.closed:
                return
            now = self.now()
            for seq, delivery in enumerate(deliveries, len(self.history.events)):
                delivery.seq, delivery.time = seq, now
            if self._write(b"".join([self._encode(delivery, None) for delivery in deliveries])):
                for delivery in deliveries:
                    self.history.add(delivery)
                self._grown.notify_all()

    def fail(self, error: BaseException) -> None:
        """Reports a failure in the background; the test's next wait raises it."""
        with self._grown:
            self.failure = self.failure or error
            self._grown.notify_all()

    def wait(self, seen: int, timeout: float) -> None:
        """Until the history is longer than `seen`, something has failed, or time is up."""
        with self._grown:
            self._grown.wait_for(lambda: len(self.history.events) > seen or self.failure, timeout)

    def close(self) -> None:
        with self._grown:
            self._file.close()
            if self in _OPEN:
                try:
                    self._redact_again()
                except OSError as error:
                    warnings.warn(f"{self._path} may hold secrets: cannot rewrite it: {error.strerror}.", stacklevel=1)
                _OPEN.discard(self)

    def _note_learning(self) -> None:
        if self._learnt != self.redactor.learnt:
            self._learnt, self._unaware = self.redactor.learnt, len(self.history.events) + 1

    def _encode(self, event: Event, payload: Any) -> bytes:
        record = {"type": event.type, **{name: getattr(event, name) for name in _FIELDS[type(event)]}}
        if not isinstance(event, Delivery | PayloadEvent):
            record |= {field: self.redactor.text(record[field]) for field in _PROSE if field in record}
        if isinstance(event, CheckEvent):  # one that was given no name is called after the value that it expects
            name, equals, value = event.name.partition(" equals ")
            record["name"] = name + equals + self.redactor.text(value)
        if payload is not None:
            encoded = orjson.dumps(payload)
            is_secret = isinstance(event, Change | Request) and event.resource == "secrets"
            if is_secret or self.redactor.may_hold_secret(encoded):
                clean = orjson.dumps(self.redactor.secret(payload) if is_secret else self.redactor.anything(payload))
                if clean != encoded:
                    self._payloads.unredacted[event.seq], encoded = encoded, clean
            record[_PAYLOAD_KEYS[type(event)]] = orjson.Fragment(encoded)
        return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)

    def _redact_again(self) -> None:
        """A value, or a name that it equals, may have become known only after a line with it was written."""
        self._note_learning()
        revised: dict[int, bytes] = {}
        with self._path.open("rb") as file:
            file.readline()
            for event, line in zip(self.history.events, file, strict=False):
                is_prose = not isinstance(event, Delivery | PayloadEvent)
                is_doubtful = is_prose or (event.seq < self._unaware and self.redactor.may_hold_secret(line))
                if is_doubtful and (again := self._encode(event, self._payloads(event.seq))) != line:
                    revised[event.seq] = again
        if revised:
            self._replace_lines(revised)

    def _replace_lines(self, revised: dict[int, bytes]) -> None:
        draft, spans = self._path.with_name(f".{self._path.name}"), {}
        try:
            with self._path.open("rb") as old, draft.open("wb") as new:
                offset = new.write(old.readline())
                for seq, line in enumerate(old):
                    length = new.write(revised.get(seq, line))
                    if seq in self._payloads.spans:
                        spans[seq] = (offset, length)
                    offset += length
            with self._payloads.moving:
                draft.replace(self._path)
                self._payloads.spans = spans
        finally:
            draft.unlink(missing_ok=True)

    def _write(self, line: bytes) -> bool:
        try:
            written = 0
            while written < len(line):
                written += self._file.write(line[written:])
        except OSError as error:
            self._file.close()
            self.fail(HarnessError(f"Cannot write {self._path}: {error.strerror}. Free some space there."))
            return False
        self._size += len(line)
        return True


def read_history(path: Path) -> History:
    """Reads as far as the file is whole: a crash may have cut its last line short."""
    payloads = _Payloads(path)
    with path.open("rb") as file:
        first = file.readline()
        history = History(_header(path, first))
        offset = len(first)
        for number, line in enumerate(file, 2):
            try:
                record = orjson.loads(line)
                kind = EVENT_TYPES[record["type"]]
                event = kind(**{name: record[name] for name in _FIELDS[kind] if name in record})
            except (ValueError, KeyError, TypeError):
                if line.endswith(b"\n") and file.read().strip(b"\0 \r\n"):
                    raise UsageError(f"{path}:{number} is damaged. Fetch the run directory again.") from None
                break
            history.add(event)
            if isinstance(event, PayloadEvent):
                payloads.spans[event.seq] = (offset, len(line))
                event.load = payloads
            offset += len(line)
    return history


def _header(path: Path, line: bytes) -> dict[str, Any]:
    try:
        header: dict[str, Any] = orjson.loads(line)
        is_newer = header["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{path} is not an unkind history: its first line names no format.") from None
    if is_newer:
        raise UsageError(f"{path} has format {header['format']}; this unkind reads up to {FORMAT}. Upgrade it.")
    return header
