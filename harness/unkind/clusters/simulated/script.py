"""Works out how long a container would run, and how it would end."""

import math
import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from unkind.model.errors import UsageError
from unkind.model.objects import Object
from unkind.model.units import seconds

RUN_FOR, EXIT_CODE = "unkind/run-for", "unkind/exit-code"
KILLED = 137
_UNKNOWN_TASK_SECONDS = 1.0
_TRAP = re.compile(r"""trap\s+['"]?exit\s*([0-9]*)['"]?\s+(?:SIG)?TERM""")
_SLEEP = re.compile(r"sleep\s+(?:([0-9]+(?:\.[0-9]+)?)([smhd]?)|inf(?:inity)?)(?:\s*&\s*wait.*)?")
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class Behaviour:
    seconds: float  # infinite for a server
    exit_code: int = 0
    exit_code_when_stopped: int = 0


def behaviour(container: Object, *, is_task: bool, annotations: dict[str, str]) -> Behaviour:
    """A command that is not understood is a short, successful task if `is_task`, and otherwise a server."""
    known = _interpret([*container.get("command", []), *container.get("args", [])])
    if known is None:
        is_pause = PurePosixPath(container.get("image", "")).name.startswith("pause")
        known = Behaviour(_UNKNOWN_TASK_SECONDS if is_task and not is_pause else math.inf)
    length, code = known.seconds, annotations.get(EXIT_CODE, str(known.exit_code))
    if not code.isdecimal():
        raise UsageError(f"The annotation {EXIT_CODE} is a number such as '1', not {code!r}.")
    if RUN_FOR in annotations:
        length = math.inf if annotations[RUN_FOR] == "forever" else seconds(annotations[RUN_FOR])
    return Behaviour(length, int(code), known.exit_code_when_stopped)


def _interpret(words: list[str]) -> Behaviour | None:
    if not words:
        return None
    program = PurePosixPath(words[0]).name
    is_shell = program in ("sh", "bash", "ash") and len(words) > 2 and words[1] == "-c"
    script = words[2] if is_shell else " ".join([program, *words[1:]])
    # A container's first process ignores SIGTERM unless it traps it.
    trap = _TRAP.search(script)
    when_stopped = int(trap[1] or 0) if trap else KILLED
    elapsed, code = 0.0, 0
    parts = re.split(r"(;|\n|&&|\|\|)", script) if is_shell else [script]
    for separator, step in zip([";", *parts[1::2]], map(str.strip, parts[::2]), strict=True):
        if not step or (separator == "&&" and code) or (separator == "||" and not code):
            continue
        if found := re.fullmatch(r"exit(?:\s+([0-9]+))?", step):
            return Behaviour(elapsed, int(found[1] or code) % 256, when_stopped)
        if found := _SLEEP.fullmatch(step.removeprefix("exec ")):
            elapsed, code = elapsed + (float(found[1]) * _UNITS[found[2]] if found[1] else math.inf), 0
        elif re.fullmatch(r"while\s+(true|:)|tail\s+-f\s.*", step):
            return Behaviour(math.inf, 0, when_stopped)
        elif step.split()[0] in ("true", "false", ":", "echo", "date", "trap"):
            code = int(step == "false")
        else:
            return None
    return Behaviour(elapsed, code, when_stopped)
