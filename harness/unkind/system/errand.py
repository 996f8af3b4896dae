"""Slow work on a thread of its own, which can be called off."""

import threading
from collections.abc import Callable


class CalledOff(BaseException):
    """Unwinds an errand as Ctrl-C does the main thread."""


class Errand(threading.Thread):
    def __init__(self, name: str, work: Callable[[], None]) -> None:
        super().__init__(name=name, daemon=True)
        self._work = work
        self.error: BaseException | None = None
        self._is_done = threading.Event()  # an interrupted `join` takes a running thread for ended
        self.is_called_off = False

    def run(self) -> None:
        try:
            self._work()
        except BaseException as error:
            self.error = error
        finally:
            self._is_done.set()

    def finish(self) -> None:
        """Waits for it, and raises what it raised."""
        self._is_done.wait()
        self.join()
        if self.error:
            raise self.error

    def call_off(self) -> None:
        """Returns once it has ended, which it does at its next `give_way`."""
        self.is_called_off = True
        if self.ident:
            self._is_done.wait()
            self.join()


def give_way() -> None:
    """For long waits to call now and then."""
    if isinstance(thread := threading.current_thread(), Errand) and thread.is_called_off:
        raise CalledOff
