"""Handlers that the scenarios load into the topology controller. They report through the file $REPORTS."""

import os
from pathlib import Path


def report(*words):
    with Path(os.environ["REPORTS"]).open("a") as reports:
        print(*words, file=reports)


def report_relation(event, cancelled):
    report(event.action, event.source.name, event.target.name)


def work_for_600_ms(event, cancelled):
    if event.key.name == "work" and not cancelled.wait(0.6):
        report("completed")
