"""One page, and one Markdown table, over all the runs in a folder."""

import html
import json
import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from unkind.model.text import printable
from unkind.report import page
from unkind.report.rundir import HISTORY, REPORT, RESULT
from unkind.report.story import CUT_SHORT

INDEX = "index.html"
_HEADINGS = ("run", "verdict", "what happened", "seconds")
_MARK = '<!doctype html><meta name="generator" content="unkind">'


class Entry(NamedTuple):
    name: str
    verdict: str
    summary: str
    seconds: str
    folder: Path


def run_folders(folder: Path) -> list[Path]:
    return sorted(history.parent for history in folder.glob(f"*/{HISTORY}"))


def entries(folders: list[Path]) -> list[Entry]:
    """What did not pass comes first."""
    return sorted(map(_entry, folders), key=lambda entry: entry.verdict == "pass")


def _entry(folder: Path) -> Entry:
    try:
        result = json.loads((folder / RESULT).read_text())
        return Entry(result["name"], result["verdict"], result["summary"], f"{result['seconds']:.0f}", folder)
    except (OSError, ValueError, KeyError):
        return Entry(folder.name, "error", CUT_SHORT, "", folder)


def kubernetes_versions(folder: Path) -> set[str]:
    try:
        return {cluster["kubernetes"] for cluster in json.loads((folder / RESULT).read_text())["clusters"]}
    except (OSError, ValueError, KeyError):
        return set()  # the run was cut short, as its entry says


def write_index(folder: Path, runs: list[Entry]) -> Path | None:
    passed = sum(run.verdict == "pass" for run in runs)
    headings = "".join(f"<th>{heading}</th>" for heading in _HEADINGS)
    rows = f"<table><tr>{headings}</tr>{''.join(map(_row, runs))}</table>"
    return write_page(folder, "unkind runs", f"<h1>{passed} of {len(runs)} runs passed</h1>{rows}")


def write_page(folder: Path, title: str, markup: str) -> Path | None:
    """Leaves an index.html that is not ours alone."""
    path = folder / INDEX
    if path.exists() and not path.read_bytes().startswith(_MARK.encode()):
        return None
    path.write_text(
        f'{_MARK}<html lang="en"><meta charset="utf-8"><title>{html.escape(printable(title))}</title>'
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"<style>{page.STYLE.read_text()}</style><body><main>{markup}</main></body></html>\n",
        encoding="utf-8",
    )
    return path


def _row(run: Entry) -> str:
    file = next(name for name in (REPORT, RESULT, HISTORY) if (run.folder / name).exists())
    name, verdict, summary, seconds = (html.escape(printable(cell)) for cell in run[:4])
    return (
        f'<tr><td><a href="{quote(run.folder.name)}/{file}">{name}</a></td>'
        f'<td><span class="verdict {verdict}">{verdict}</span></td><td>{summary}</td><td>{seconds}</td></tr>\n'
    )


def markdown(runs: list[Entry]) -> str:
    def literal(cell: str) -> str:
        return re.sub(r"[^\w ,']|_", lambda found: f"&#{ord(found[0])};", printable(cell).replace("\n", " "))

    rows = [_HEADINGS, ("---",) * len(_HEADINGS), *([literal(cell) for cell in run[:4]] for run in runs)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def summarize_for_github(folders: list[Path]) -> None:
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("a", encoding="utf-8") as file:
            file.write(f"\n### unkind\n\n{markdown(entries(folders))}")
