"""A run's report for the terminal."""

import textwrap

from unkind.model.history import History
from unkind.model.text import printable, table
from unkind.report.lateness import LateWrite, late_writes
from unkind.report.story import Diff, change_diff, tell

_MOST_OBJECTS, _MOST_FIELDS = 3, 8


def render(history: History) -> str:
    story = tell(history, late_writes(history))
    faults = [
        [f.name, f.target, f"fired {f.fired}x" if f.fired else "NEVER FIRED", f.description] for f in story.faults
    ]
    checks = [[check.verdict + " (expected)" * check.expected, check.name] for check in story.checks]
    sections = {
        "What happened": story.message,
        "Told against true": "\n".join(line for late in story.suspects for line in _late_lines(late)),
        "Faults": table(["name", "target", "outcome", "fault"], faults) if faults else "",
        "Checks": table(["verdict", "name"], checks) if checks else "",
        "Stopped by force": "\n".join(story.forced_stops),
        "Ran on": story.setting,
        "Run it again": story.command,
    }
    parts = [f"{title}\n{textwrap.indent(body, '  ')}" for title, body in sections.items() if body]
    return printable("\n\n".join([f"{story.name}\n{story.sentence}", *parts]))


def _late_lines(write: LateWrite) -> list[str]:
    lines = [write.describe()]
    for late in write.objects[:_MOST_OBJECTS]:
        lines.append(f"  {late.describe()}")
        if late.told:
            lines += _diff_lines(change_diff(late.true, late.told)[:_MOST_FIELDS])
    more = write.total - _MOST_OBJECTS
    return lines + [f"  ... and {more} more"] * (more > 0)


def _diff_lines(diff: Diff) -> list[str]:
    return [f"    {path}: told {told or 'absent'}, true {true or 'absent'}" for path, told, true in diff]
