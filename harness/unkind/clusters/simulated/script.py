"""Works out how long a container would run, and how it would end."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from unkind.model.errors import UsageError
from unkind.model.objects import Object
from unkind.model.units import seconds

RUN_FOR, STOP_FOR, EXIT_CODE = "unkind/run-for", "unkind/stop-for", "unkind/exit-code"
KILLED = 137
_UNKNOWN_TASK_SECONDS = 1.0
_TRAP = re.compile(r"""trap\s+('[^']*'|"[^"]*"|exit)\s+(?:\w+\s+)*?(?:SIG)?TERM""")
_SLEEP = re.compile(r"(?:\S*/)?sleep\s+(?:([0-9]+(?:\.[0-9]+)?)([smhd]?)|inf(?:inity)?)(?:\s*&\s*wait.*)?")
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class Behaviour:
    seconds: float  # infinite for a server
    exit_code: int = 0
    exit_code_when_stopped: int = 0
    seconds_to_stop: float = 0  # after SIGTERM


def behaviour(container: Object, *, is_task: bool, annotations: dict[str, str]) -> Behaviour:
    """A command that is not understood is a short, successful task if `is_task`, and otherwise a server."""
    known = _interpret([*container.get("command", []), *container.get("args", [])])
    if known is None:
        is_pause = PurePosixPath(container.get("image", "")).name.startswith("pause")
        known = Behaviour(_UNKNOWN_TASK_SECONDS if is_task and not is_pause else math.inf)
    code = annotations.get(EXIT_CODE, str(known.exit_code))
    if not code.isdecimal():
        raise UsageError(f"The annotation {EXIT_CODE} is a number such as '1', not {code!r}.")
    known = replace(known, exit_code=int(code))
    if RUN_FOR in annotations:
        known = replace(known, seconds=_length(annotations, RUN_FOR))
    if STOP_FOR in annotations:
        when_stopped = int(annotations.get(EXIT_CODE, 0))
        known = replace(known, seconds_to_stop=_length(annotations, STOP_FOR), exit_code_when_stopped=when_stopped)
    return known


def pre_stop_seconds(container: Object) -> float:
    """How long its preStop hook sleeps. One that is not understood takes no time."""
    hook = container.get("lifecycle", {}).get("preStop", {})
    if "sleep" in hook:
        return float(hook["sleep"].get("seconds", 0))
    known = _interpret(hook.get("exec", {}).get("command", []))
    return known.seconds if known else 0


def _length(annotations: dict[str, str], key: str) -> float:
    try:
        return math.inf if annotations[key] == "forever" else seconds(annotations[key])
    except UsageError:
        raise UsageError(
            f"The annotation {key} is a duration such as '5s', or 'forever', not {annotations[key]!r}."
        ) from None


def _interpret(words: list[str]) -> Behaviour | None:
    if not words:
        return None
    program = PurePosixPath(words[0]).name
    is_shell = program in ("sh", "bash", "ash") and len(words) > 2 and words[1] == "-c"
    script = words[2] if is_shell else " ".join([program, *words[1:]])
    trap = _TRAP.search(script)
    if (life := _play(_steps(_TRAP.sub("trap", script)) if is_shell else [script])) is None:
        return None
    # A container's first process ignores SIGTERM unless it traps it.
    if trap and "exit" in trap[1] and (stop := _play(_steps(trap[1].strip("'\"")))):
        return Behaviour(*life, exit_code_when_stopped=stop[1], seconds_to_stop=stop[0])
    return Behaviour(*life, exit_code_when_stopped=KILLED)


def _steps(script: str) -> list[str]:
    """With the separators between them."""
    return re.split(r"(;|\n|&&|\|\|)", script)


def _play(parts: list[str]) -> tuple[float, int] | None:
    """The time that they take, and the exit code."""
    elapsed, code = 0.0, 0
    for separator, step in zip([";", *parts[1::2]], map(str.strip, parts[::2]), strict=True):
        if not step or (separator == "&&" and code) or (separator == "||" and not code):
            continue
        if found := re.fullmatch(r"exit(?:\s+([0-9]+))?", step):
            return elapsed, int(found[1] or code) % 256
        if found := _SLEEP.fullmatch(step.removeprefix("exec ")):
            elapsed, code = elapsed + (float(found[1]) * _UNITS[found[2]] if found[1] else math.inf), 0
        elif re.fullmatch(r"while\s+(true|:)|tail\s+-f\s.*", step):
            return math.inf, 0
        elif step.split()[0] in ("true", "false", ":", "echo", "date", "trap"):
            code = int(step == "false")
        else:
            return None
    return elapsed, code
