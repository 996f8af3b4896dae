"""What every part of one run works with: its history, its judge, its targets and its clean-up."""

import contextlib
import threading
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from unkind.checks.audit import idle_controllers
from unkind.model.events import Outcome, ProcessEvent, Step
from unkind.proxy.toxiproxy import TcpLink
from unkind.proxy.tunnel import Traffic
from unkind.report.rundir import HISTORY, RunDirectory
from unkind.run.judge import Judge
from unkind.run.settling import Settling
from unkind.run.shared import SharedResources
from unkind.run.targets import Targets
from unkind.system.journal import Journal


class RunContext:
    def __init__(self, shared: SharedResources, name: str, out: Path, command: str) -> None:
        """`command` is the one that runs it again."""
        self.shared, self.background = shared, shared.background
        self.directory = RunDirectory(out)
        self.private = shared.scratch.folder("run")
        header = {"name": name, "unkind": version("unkind"), "command": command}
        self.journal = Journal(self.directory.path / HISTORY, header)
        self.history = self.journal.history
        self.judge = Judge(self.journal, self._started_and_idle)
        self.settling = Settling(self.journal, self.judge)
        self.targets = Targets()
        self.preparing = threading.RLock()  # held while a cluster is made ready
        self.before_verdict = contextlib.ExitStack()
        self.before_release = contextlib.ExitStack()  # whatever could still start a controller
        self.first_cleanup = contextlib.ExitStack()  # the controllers, before they can see anything go
        self.cleanup = contextlib.ExitStack()  # what stands on the clusters
        self.last_cleanup = contextlib.ExitStack()  # the clusters themselves
        # The controllers that the API has to show at work, each with the names of its replicas.
        self.expected_to_work: dict[str, list[str]] = {}
        self.before_start: Callable[[str], None] = lambda controller: None
        self.ingredients: set[Path] = set()  # the programs, folders and manifests that the test has named
        self.outcome: Outcome | None = None
        self._timers: list[threading.Timer] = []
        self.is_closing = False

    def step(self, text: str) -> None:
        self.journal.add(Step(text=text))

    def later(self, delay: float, action: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                if not self.is_closing:
                    action()
            except Exception as error:
                self.journal.fail(error)

        timer = threading.Timer(delay, guarded)
        timer.name, timer.daemon = "unkind-timer", True
        if not self.is_closing:
            timer.start()
            self._timers.append(timer)

    def tcp_link(self, upstream: str, host: str, traffic: Traffic) -> TcpLink:
        server = self.shared.toxiproxy()
        if server.check not in self.judge.watchdogs:
            self.judge.watchdogs.append(server.check)
        link = TcpLink(server, upstream, host, traffic)
        self.cleanup.callback(link.close)
        return link

    def _started_and_idle(self) -> list[str]:
        started = {event.controller for event in self.history.of(ProcessEvent)}
        return idle_controllers(
            self.history, {name: each for name, each in self.expected_to_work.items() if not started.isdisjoint(each)}
        )
