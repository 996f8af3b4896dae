"""A test's progress, in moves. A move is a write of the test's own, with those that follow before it next looks."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from unkind.model.errors import ApiError, Inconclusive, UsageError
from unkind.model.events import MOVE, Step
from unkind.run.context import RunContext

T = TypeVar("T")
_BREATH, _LONGEST_BREATH = 0.3, 3.0  # in which a move's events reach the proxy, and what can react does
_RETRY_PAUSE, _RETRY_ROOM = 0.25, 30.0


class Moves:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        self.are_marked = False  # in the history, for the explorer
        self._number, self._is_open = 0, False
        self._before: dict[int, list[Callable[[], None]]] = defaultdict(list)
        self._after: dict[int, list[Callable[[], None]]] = defaultdict(list)
        self._hurried: set[int] = set()  # the moves after which the test does not wait

    def count_anew(self) -> None:
        self.end()
        self._number = 0

    def before(self, move: int, action: Callable[[], None]) -> None:
        if move <= self._number:
            raise UsageError(f"Move {move} has already been made. Put this step earlier, or leave 'move' out.")
        self._before[move].append(action)

    def hurry(self, first: int, last: int, action: Callable[[], None]) -> None:
        """Passes over the waits between these moves, and acts after the last."""
        self._hurried.update(range(first, last))
        self._after[last].append(action)

    def write(self, act: Callable[[], T]) -> T:
        if not self._is_open:
            self._number, self._is_open = self._number + 1, True
            if self.are_marked:
                self._run.journal.add(Step(text=f"move {self._number}", mark=MOVE))
            for action in self._before.pop(self._number, ()):
                action()
        stored = self._with_patience(act)
        if self._number - 1 in self._hurried and isinstance(stored, list) and any(map(_is_going, stored)):
            _cannot_run_ahead("it writes to an object that is still being deleted")
        return stored

    def wait(self, act: Callable[[], T]) -> T:
        self.end()
        if self._number not in self._hurried:
            return act()
        self._run.step("pass over a wait")
        unseen: Any = _Unseen()
        return unseen  # type: ignore[no-any-return]

    def read(self, act: Callable[[], T]) -> T:
        self.end()
        if self._number in self._hurried:
            _cannot_run_ahead("it reads what it may not have waited for")
        return act()

    def end(self) -> None:
        if self._is_open:
            self._is_open = False
            if self._number in self._hurried or self._number in self._after:
                self._run.settling.rest(_BREATH, _LONGEST_BREATH)
            for action in self._after.pop(self._number, ()):
                action()

    def conclude(self) -> None:
        self.end()
        if missing := [*self._before, *self._after]:
            raise Inconclusive(f"A fault waits for move {min(missing)}, and the test made {self._number}.")

    def _with_patience(self, act: Callable[[], T]) -> T:
        """A user whose write meets a webhook that is down tries again."""
        journal = self._run.journal
        deadline = journal.now() + _RETRY_ROOM
        while True:
            try:
                return act()
            except ApiError as error:
                is_passing = error.status == 500 and "webhook" in str(error)
                if self._run.settling.patience is None or not is_passing or journal.now() > deadline:
                    raise
            self._run.judge.wait(lambda: False, _RETRY_PAUSE, thorough=False)


class _Unseen:
    """What a wait returns that was passed over."""

    def _refuse(self, *_: object) -> NoReturn:
        _cannot_run_ahead("it uses the result of a wait")

    __getattr__ = __getitem__ = __iter__ = __len__ = __bool__ = _refuse


def _is_going(obj: Any) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def _cannot_run_ahead(reason: str) -> NoReturn:
    raise Inconclusive(f"The test cannot run ahead of its controllers here: {reason}.")
