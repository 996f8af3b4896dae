"""The one page of an exploration."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from unkind.explore.runs import TRIALS
from unkind.explore.summary import OUTCOMES, Summary
from unkind.report.index import write_page
from unkind.report.page.markup import table, tag
from unkind.report.rundir import REPORT, RESULT

_NEEDS = {
    "hidden states": "two moves in a row that the same watch shows",
    "time travel": "an object that is changed or made again, and a list that allows stale data",
    "a deposed leader's late write": "leader election",
    "a webhook that is down or slow": "a webhook",
    "a lost node": "a node_timeout, and no pod that the test makes itself",
    "a refused list or watch": "a controller that starts after the set-up",
}


def write_summary_page(name: str, summary: Summary, out: Path) -> Path | None:
    return write_page(out, f"unkind explore: {name}", "".join(_parts(name, summary, out)))


def _parts(name: str, summary: Summary, out: Path) -> Iterator[str]:
    count = len(summary.findings)
    yield tag("h1", f"{count or 'No'} finding{'s' * (count != 1)} in {name}")
    yield tag("p", f"Tried {summary.tried} of {summary.planned} plans in {summary.seconds:.0f} seconds.")
    for finding in summary.findings:
        yield tag("h2", tag("a", finding.symptom, href=quote(finding.report)))
        yield tag("p", f"Under {finding.plan}: {finding.rate}. Trials that showed it: {finding.trials}.")
        yield tag("pre", shlex.join(["unkind", "run", finding.file]))
    yield tag("h2", "What was covered")
    rows = (
        [name, *map(str, counts.values()), f"needs {_NEEDS[name]}" if name in _NEEDS and not counts["planned"] else ""]
        for name, counts in summary.strategies.items()
    )
    yield table(["strategy", "planned", "tried", *(each.replace("_", " ") for each in OUTCOMES), ""], rows)
    if summary.doubts:
        yield tag("h2", "Suspicious, but no finding")
        doubts = ([_trial(each["symptom"], each["trial"], out), each["plan"], each["why"]] for each in summary.doubts)
        yield table(["symptom", "under", "why not"], doubts)
    yield tag("h2", "What was not compared")
    yield tag("ul", *(tag("li", line) for line in summary.masked))


def _trial(text: str, identity: str, out: Path) -> str:
    file = REPORT if (out / TRIALS / identity / REPORT).exists() else RESULT
    return tag("a", text, href=f"{TRIALS}/{identity}/{file}")
