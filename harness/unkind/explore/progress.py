"""One line that says how far an exploration is."""

import sys
import time

from tqdm import tqdm

from unkind.explore.search import Search

_INTERVAL_IN_A_LOG = 15


class Progress:
    def __init__(self, deadline: float | None) -> None:
        self._deadline, self._began = deadline, time.time()
        self._interval = 0.5 if sys.stderr.isatty() else _INTERVAL_IN_A_LOG
        self._line = tqdm(bar_format="{desc}", leave=False, disable=not sys.stderr.isatty())
        self._shown = 0.0

    def learning(self) -> None:
        self._began = time.time()
        if self._is_due():
            self._show("learning the baseline")

    def searching(self, search: Search) -> None:
        if not self._is_due():
            return
        now, tried, planned = time.time(), len(search.trials), len(search.agenda.plans)
        estimates = [(now - self._began) / tried * (planned - tried)] if tried else []
        estimates += [] if self._deadline is None else [max(0, self._deadline - now)]
        left = f"about {tqdm.format_interval(min(estimates))} left" if estimates else "time left unknown"
        confirming = f", confirming {search.inquiries}" * bool(search.inquiries)
        self._show(f"{tried} of {planned} trials, {left}, findings: {len(search.proofs)}{confirming}")

    def close(self) -> None:
        self._line.close()

    def _is_due(self) -> bool:
        return time.time() - self._shown > self._interval

    def _show(self, text: str) -> None:
        self._shown = time.time()
        if self._line.disable:
            print(text, file=sys.stderr, flush=True)
        else:
            self._line.set_description_str(text)
