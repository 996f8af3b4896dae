"""A process's output, stamped with the run's clock and bounded in size."""

import contextlib
import os
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path

LIMIT = 32 << 20
_TAIL_LINES = 200
_LONGEST_LINE = 64 << 10


class LogPump:
    """Appends what is written to `fd` to a file. Past the limit only the last lines are kept."""

    def __init__(self, path: Path, clock: Callable[[], float], on_end: Callable[[], None]) -> None:
        self._path, self._clock, self._on_end = path, clock, on_end
        self._source, self.fd = os.pipe()
        path.touch()
        self._thread = threading.Thread(target=self._pump, name=f"unkind-log-{path.stem}", daemon=True)

    def start(self) -> None:
        """Call once the process has inherited `fd`, or has failed to start."""
        os.close(self.fd)
        self._thread.start()

    def join(self) -> None:
        self._thread.join()

    def _pump(self) -> None:
        tail: deque[bytes] = deque(maxlen=_TAIL_LINES)
        room = LIMIT - self._path.stat().st_size
        with open(self._source, "rb") as source, self._path.open("ab", buffering=0) as log:  # noqa: PTH123
            # A full disk must not block the process; the history's writer reports it.
            with contextlib.suppress(OSError):
                while room > 0 and (line := source.readline(_LONGEST_LINE)):
                    room -= log.write(self._stamped(line))
            while chunk := source.read1(1 << 20):
                tail.extend(chunk.rsplit(b"\n", _TAIL_LINES)[-_TAIL_LINES:])
            if tail:
                note = b"[unkind] the log passed %d MiB; these are its last lines" % (LIMIT >> 20)
                with contextlib.suppress(OSError):
                    log.writelines(self._stamped(line[:2000]) for line in [note, *tail] if line)
        self._on_end()

    def _stamped(self, line: bytes) -> bytes:
        return b"%9.3f %s\n" % (self._clock(), line.rstrip(b"\r\n"))
