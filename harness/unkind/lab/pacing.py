"""Tells the run which of a handle's methods write, wait and read, so that it can count moves and reuse a set-up."""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from unkind.run.run import Run

F = TypeVar("F", bound=Callable[..., Any])
_Act = Callable[[], Any]
_inside = threading.local()  # only the test's own call counts, and not those that it leads to


def writes(method: F) -> F:
    return _paced(method, lambda run, act, asked: run.set_up.call(asked, lambda: run.moves.write(act)))


def waits(method: F) -> F:
    return _paced(method, lambda run, act, _: run.set_up.call(lambda: method.__name__, lambda: run.moves.wait(act)))


def reads(method: F) -> F:
    return _paced(method, lambda run, act, _: run.moves.read(act))


def _paced(method: F, pace: Callable[[Run, _Act, Callable[[], str]], Any]) -> F:
    @functools.wraps(method)
    def paced(self: Any, *arguments: Any, **options: Any) -> Any:
        act = functools.partial(method, self, *arguments, **options)
        if getattr(_inside, "call", False):
            return act()
        _inside.call = True
        try:
            return pace(self._run, act, lambda: repr((method.__name__, self.name, arguments, options)))
        finally:
            _inside.call = False

    return cast(F, paced)
