"""Runs the benchmarks that the arguments name, or all, and fails if a target is missed."""

import sys
from importlib import import_module

from bench.figure import Unmeasurable

BENCHMARKS = (
    "clusters",
    "install",
    "traffic",
    "recording",
    "checks",
    "leaks",
    "startup",
    "suite",
    "explore",
    "report",
    "topology",
)


def main(wanted: list[str]) -> int:
    if unknown := set(wanted) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark '{min(unknown)}'. Choose from: {', '.join(BENCHMARKS)}.")
    has_missed = False
    for name in wanted or BENCHMARKS:
        try:
            for figure in import_module(f"bench.{name}").figures():
                print(figure.row(), flush=True)
                has_missed |= figure.is_miss
        except Unmeasurable as reason:
            print(f"NOT MEASURED: {reason}", flush=True)
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
