"""A test may be about nothing but a controller's logging in again after a restart. That needs no object."""

from unkind.model.events import CheckEvent, ProcessEvent, Request, Step
from unkind.model.history import History

_MARK = "logged in "


def login(history: History, awaited: Request, check: str) -> Step | None:
    """The step to record, if the awaited request is for no object and follows a restart."""
    name = awaited.controller
    starts = sum(event.controller == name and event.state == "started" for event in history.of(ProcessEvent))
    if awaited.resource or starts < 2:
        return None
    return Step(text=f"see {name} log in again", mark=f"{_MARK}{name} {check}")


def tested_by_login(history: History) -> set[str]:
    """Nobody, if the run has any other check: that one may have held only because nothing was done."""
    logins = [step.mark.removeprefix(_MARK).split(" ", 1) for step in history.of(Step) if step.mark.startswith(_MARK)]
    has_others = {check.name for check in history.of(CheckEvent)} - {check for _, check in logins}
    return set() if has_others else {controller for controller, _ in logins}
