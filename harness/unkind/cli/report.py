"""`unkind report`."""

import sys
from argparse import Namespace
from pathlib import Path

from unkind.model.text import table
from unkind.report import index, text
from unkind.report.rundir import HISTORY, write_report
from unkind.report.saved import history_in


def report(arguments: Namespace) -> int:
    folder: Path = arguments.directory
    if not (folder / HISTORY).exists() and (runs := index.run_folders(folder)):
        for run in runs:
            write_report(run, history_in(run))
        entries = index.entries(runs)
        print(table(["run", "verdict", "what happened"], [entry[:3] for entry in entries]))
        written = index.write_index(folder, entries)
    else:
        history = history_in(folder)
        print(text.render(history))
        written = write_report(folder, history)
    if written:
        print(f"\nwrote {written}", file=sys.stderr)
    return 0
