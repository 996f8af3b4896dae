"""Runs the benchmarks whose names contain the argument, prints one table, and fails if a target is missed."""

import sys

from bench import explore, report, topology

BENCHMARKS = {"explore": explore.figures, "report": report.figures, "topology": topology.figures}


def main(wanted: str = "") -> int:
    chosen = [measure for name, measure in BENCHMARKS.items() if wanted in name]
    if not chosen:
        sys.exit(f"No benchmark's name contains '{wanted}'. Choose from: {', '.join(BENCHMARKS)}.")
    figures = [figure for measure in chosen for figure in measure()]
    rows = [("name", "measured", "target", ""), *(figure.cells() for figure in figures)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    return int(any(figure.is_miss for figure in figures))


if __name__ == "__main__":
    sys.exit(main(" ".join(sys.argv[1:])))
