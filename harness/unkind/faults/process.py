"""Faults that strike a whole process: a controller, a component or a node."""

from unkind.faults.fault import Armed, Fault, having
from unkind.faults.target import Process, Sort


class ProcessFault(Fault):
    """If the process is not running, it is struck when it starts."""

    sorts = (Sort.CONTROLLER, Sort.PART)

    def strike(self, process: Process) -> str | None:
        """What became of it, if it was running."""

    def recover(self, process: Process) -> None: ...

    def arm(self, armed: Armed) -> None:
        process, on_start = having(armed.target.process), armed.target.on_start

        def stop_waiting() -> None:
            if try_to_strike in on_start:
                on_start.remove(try_to_strike)

        def try_to_strike() -> None:
            if outcome := self.strike(process):
                stop_waiting()
                armed.on_heal.append(lambda: self.recover(process))
                armed.fire(outcome)

        on_start.append(try_to_strike)
        armed.on_heal.append(stop_waiting)
        try_to_strike()


class Kill(ProcessFault):
    kind = "kill"

    def strike(self, process: Process) -> str | None:
        return "killed" if process.kill() else None

    def recover(self, process: Process) -> None:
        process.revive()


class Freeze(ProcessFault):
    kind, holds = "freeze", True

    def strike(self, process: Process) -> str | None:
        return "frozen" if process.freeze(True) else None

    def recover(self, process: Process) -> None:
        process.freeze(False)
