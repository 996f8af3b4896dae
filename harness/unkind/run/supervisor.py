"""A controller's process through its starts and ends, each of which goes into the history."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from unkind.checks.exits import excuse_for_exit
from unkind.checks.explain import explain
from unkind.model.errors import UsageError, suggest
from unkind.model.events import NEEDED_SIGKILL, CheckEvent, ProcessEvent, Request
from unkind.model.units import format_seconds
from unkind.model.verdict import Verdict
from unkind.run.context import RunContext
from unkind.runners.runner import Instance, NoPodError
from unkind.system.logs import LogPump
from unkind.system.process import log_tail

ON_EXIT = ("fail", "restart", "ignore")
_RESTART_PAUSE = 0.2


@dataclass
class _Life:
    pump: LogPump
    process: Instance | None = None
    is_ending: bool = False  # by our hand
    exit_code: int | None = None


class Supervisor:
    def __init__(
        self, run: RunContext, name: str, cluster: str, spawn: Callable[[int], Instance], on_exit: str
    ) -> None:
        if on_exit not in ON_EXIT:
            raise UsageError(f"on_exit cannot be '{on_exit}'. {suggest(on_exit, ON_EXIT)}")
        self._run, self._name, self._cluster, self._spawn, self._on_exit = run, name, cluster, spawn, on_exit
        self.log = run.directory.logs / f"{name}.log"
        self.log.touch()
        self._lock = threading.RLock()
        self._life: _Life | None = None
        self._unexplained: int | None = None
        self._has_forked = False
        self._is_closed = False
        self._is_held_down = False  # by the test or a fault, until one of them starts it again
        self.restarts_after_success = False
        self._is_exit_awaited = False
        self.on_start: list[Callable[[], None]] = []
        run.judge.alarms.append(self._alarm)

    @property
    def is_running(self) -> bool:
        return (life := self._life) is not None and life.exit_code is None

    @property
    def exit_code(self) -> int | None:
        return life.exit_code if (life := self._life) else None

    @property
    def pid(self) -> int | None:
        return life.process.pid if (life := self._life) and life.process and self.is_running else None

    def start(self) -> None:
        with self._lock:
            if self.is_running:
                raise UsageError(f"Controller '{self._name}' is already running. Use restart, or stop it first.")
            if self._is_closed:
                return
            self._end()
            self._is_held_down = False
            self._run.before_start(self._name)
            life = _Life(LogPump(self.log, self._run.journal.now, lambda: self._ended(life)))
            self._record("started")
            try:
                life.process = self._spawn(life.pump.fd)
                self._life = life
            except NoPodError as why:
                self._record("stopped", f"it waits for a pod, as {why}")
                return
            finally:
                life.pump.start()
            for listener in tuple(self.on_start):
                listener()

    def revive(self) -> None:
        with self._lock:
            if not self.is_running:
                self.start()

    def restart(self) -> None:
        with self._lock:
            self._end()
            self.start()

    def kill(self) -> bool:
        self._is_held_down = True
        with self._lock:
            was_running = self.is_running
            self._end()
            return was_running

    def stop(self, grace: float) -> bool:
        """Returns False if it needed SIGKILL."""
        self._is_held_down = True
        return self._end(grace)

    def resume(self) -> None:
        """Starts it in a new pod, unless it is meant to be down."""
        with self._lock:
            if not self._is_held_down:
                self.revive()

    def retire(self, instance: Instance, grace: float) -> None:
        """Ends that life because its pod is deleted. It takes no lock, as a start may be waiting for the next pod."""
        life = self._life
        if instance.exit_code is not None:  # a crash is not excused by the deletion that follows it
            return
        if life and life.process is instance and not life.is_ending:
            life.is_ending = True
            was_enough = instance.stop(grace)
            life.pump.join()
            forced = f", and {_needed_sigkill(grace)}" if grace and not was_enough else ""
            self._record("stopped", f"its pod was deleted{forced}")

    def freeze(self, on: bool) -> bool:
        with self._lock:
            if self._life and self._life.process and self.is_running:
                self._life.process.freeze(on)
                self._record("frozen" if on else "thawed")
            return self.is_running

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._end()

    def wait_for_exit(self, timeout: float, check: str | None) -> int:
        self._is_exit_awaited = True
        try:
            self._run.judge.wait(lambda: self.exit_code is not None, timeout)
            if (code := self.exit_code) is None:
                expected = f"{self._name} exits within {format_seconds(timeout)}"
                self._run.judge.time_out(check or f"{self._name} exits", expected, "it is still running")
            self._unexplained = None
            return code
        finally:
            self._is_exit_awaited = False

    def _end(self, grace: float | None = None) -> bool:
        """With a `grace` it sends SIGTERM first, and returns whether that was enough."""
        with self._lock:
            if not ((life := self._life) and life.process):
                return True
            life.is_ending = life.process.exit_code is None
            was_enough = grace is not None and life.process.stop(grace)
            life.process.kill()
            life.pump.join()
            if life.is_ending and grace is None:
                self._record("killed")
            elif life.is_ending and grace is not None:
                self._record("stopped", "" if was_enough else _needed_sigkill(grace))
            return was_enough

    def _ended(self, life: _Life) -> None:
        if life.process is None:
            return
        code = life.process.wait()
        if life.is_ending:
            life.exit_code = code
            return
        if life.process.is_deleted:
            life.exit_code = code
            self._record("stopped", "its pod was deleted")
            return
        was_heard = any(request.controller == self._name for request in self._run.history.of(Request))
        self._has_forked = life.process.has_left_orphans()
        restarts = self._on_exit == "restart" or (self._on_exit == "fail" and self.restarts_after_success and not code)
        excuse = None
        if code and self._on_exit == "fail" and self._run.settling.patience is not None:
            history, now = self._run.history, self._run.journal.now()
            excuse = excuse_for_exit(history, self._name, code, now, has_pod=self.restarts_after_success)
        if (restarts or excuse) and was_heard and not self._has_forked:
            self._run.later(_RESTART_PAUSE, lambda: self._restart_after(life))
        elif self._on_exit != "ignore" and (code or self._has_forked or not was_heard):
            self._unexplained = code
        life.exit_code = code
        self._record("exited", f"exit code {code}" + f"; excused, as {excuse}" * bool(excuse))

    def _restart_after(self, life: _Life) -> None:
        with self._lock:
            if self._life is life:
                self.resume()

    def _alarm(self) -> CheckEvent | None:
        """The built-in check that a controller does not die unasked."""
        if (code := self._unexplained) is None or self._is_exit_awaited:
            return None
        self._unexplained = None
        history, name = self._run.history, f"{self._name}-stays-up"
        ending = f"exited with code {code}. Its log ends:\n{log_tail(self.log)}"
        if self._has_forked:
            message = (
                f"Controller '{self._name}' forked into the background, where no fault can follow it, and was ended. "
                "Keep it in the foreground: drop the '&' or the daemon flag, or end its script with exec or wait."
            )
            return CheckEvent(name=name, verdict=Verdict.INCONCLUSIVE, message=message)
        if not any(request.controller == self._name for request in history.of(Request)):
            message = f"Controller '{self._name}' never used the proxy: it {ending}"
            return CheckEvent(name=name, verdict=Verdict.INCONCLUSIVE, message=message)
        if code == 0:
            return None
        message = (
            f"Check '{name}' was violated: controller '{self._name}' {ending}\n"
            f"{explain(history, None, '', len(history.events))}\n"
            "  If it is meant to exit, await that, or set on_exit to restart or ignore."
        )
        return CheckEvent(name=name, verdict=Verdict.FAIL, message=message)

    def _record(self, state: str, detail: str = "") -> None:
        self._run.journal.add(ProcessEvent(controller=self._name, state=state, detail=detail, cluster=self._cluster))


def _needed_sigkill(grace: float) -> str:
    return f"{NEEDED_SIGKILL} {format_seconds(grace)} after SIGTERM"
