"""Ends the run with one row for each bug: its trigger, and what became of the buggy and the fixed variant."""

import json
import os
from collections import defaultdict
from pathlib import Path

import pytest

HEADINGS = ("bug", "trigger", "buggy", "fixed", "seconds")
reports = []


def pytest_addoption(parser):
    parser.addoption("--bug", metavar="NAME", help="run only this bug's tests, and fail if one has to be skipped")


def bugs_of(item):
    return {mark.args[0] for mark in item.iter_markers("bug")}


def pytest_collection_modifyitems(config, items):
    if wanted := config.getoption("bug", None):
        known = sorted(set().union(*map(bugs_of, items)))
        if wanted not in known:
            raise pytest.UsageError(f"There is no bug '{wanted}'. Choose from: {', '.join(known)}.")
        items[:] = [item for item in items if wanted in bugs_of(item)]
    # Properties travel with the report, also from a pytest-xdist worker.
    for item in items:
        for mark in item.iter_markers("bug"):
            item.user_properties.append(("bug", json.dumps({"name": mark.args[0], **mark.kwargs})))


def pytest_runtest_logreport(report):
    if report.when == "call" or (report.when == "setup" and not report.passed):
        reports.append(report)


def pytest_sessionfinish(session):
    if session.config.getoption("bug", None) and any(report.skipped for report in reports):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def outcome(report):
    properties = dict(report.user_properties)
    if report.skipped:
        return report.longrepr[2]
    if not report.passed:
        return f"UNEXPECTED: {properties.get('unkind_verdict', 'error')}"
    result = json.loads(Path(properties["unkind_run"], "result.json").read_text())
    violated = [check["name"] for check in result["checks"] if check["expected"]]
    measured = f" ({properties['measured']})" if "measured" in properties else ""
    return (f"violates {', '.join(violated)}" if violated else "passes") + measured


def rows():
    bugs = defaultdict(lambda: {"buggy": [], "fixed": [], "control": [], "seconds": 0})
    for report in reports:
        for mark in (json.loads(value) for key, value in report.user_properties if key == "bug"):
            bug = bugs[mark["name"]]
            bug.setdefault("trigger", mark["trigger"])
            if mark.get("unfixed"):
                bug["fixed"] = ["no fixed release"]
            bug[mark["role"]].append(": ".join(filter(None, [mark.get("release"), outcome(report)])))
            bug["seconds"] += report.duration
    for name, bug in sorted(bugs.items()):
        bug["buggy"] += [
            f"without the trigger {result}" for result in bug["control"] if not result.startswith("passes")
        ]
        buggy, fixed = ("; ".join(dict.fromkeys(bug[role])) or "not run" for role in ("buggy", "fixed"))
        yield name, bug["trigger"], buggy, fixed, f"{bug['seconds']:.0f}"


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    if table := list(rows()):
        widths = [max(map(len, column)) for column in zip(HEADINGS, *table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (HEADINGS, *table)]
        terminalreporter.section("upstream bugs")
        terminalreporter.line("\n".join(lines))
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with Path(summary).open("a") as file:
                file.writelines(["\n### Upstream bugs\n\n", *(f"    {line}\n" for line in lines)])
