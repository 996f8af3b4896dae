"""Repeats a pytest session in random order, every fourth round beside a CPU hog, and prints each test's rate."""

import argparse
import contextlib
import os
import secrets
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

from unkind.model.text import table
from unkind.system.process import Process

HOG_EVERY = 4
NOTHING_RAN = (4, 5)  # pytest's exit codes for bad usage and for no test


@contextlib.contextmanager
def cpu_hog(cores):
    with contextlib.ExitStack() as hogs:
        for _ in range(cores):
            hogs.callback(Process([sys.executable, "-c", "while True: pass"], output=subprocess.DEVNULL).kill)
        yield


def outcomes(junit):
    """By test. A test that fails, and then fails to clean up too, is in the file twice."""
    found = {}
    for case in ElementTree.parse(junit).iter("testcase") if junit.exists() else ():
        name, tags = f"{case.get('classname')}::{case.get('name')}", {child.tag for child in case}
        has_failed = tags & {"failure", "error"} or found.get(name) == "failed"
        found[name] = "failed" if has_failed else "skipped" if "skipped" in tags else "passed"
    return found


def play_round(number, folder, arguments):
    """Whether it passed, and each test's outcome."""
    folder.mkdir(parents=True)
    seed, is_hogged, began = secrets.randbelow(10**6), number % HOG_EVERY == 0, time.monotonic()
    command = [sys.executable, "-m", "pytest", *arguments, f"--unkind-out={folder}", f"--junitxml={folder}/junit.xml"]
    command += ["--random-order-bucket=global", f"--random-order-seed={seed}"]
    with cpu_hog(len(os.sched_getaffinity(0)) * is_hogged), (folder / "pytest.log").open("w") as log:
        env = os.environ | {"GITHUB_STEP_SUMMARY": ""}
        pytest = Process(command, output=log, env=env, spare_daemons=True)
        try:
            code = pytest.wait()
        finally:
            pytest.stop(grace=60)
    if code in NOTHING_RAN:
        sys.exit((folder / "pytest.log").read_text())
    tests, seconds = outcomes(folder / "junit.xml"), time.monotonic() - began
    result = f"FAILED, see {folder}" if code else "passed"
    print(f"round {number}: {result} ({seconds:.0f}s, seed {seed}{', beside a CPU hog' * is_hogged})", flush=True)
    if not code:
        shutil.rmtree(folder)
    return not code, tests


def rate(counts, rounds):
    """A round in which the test never got to run counts against it."""
    if counts["skipped"] == rounds:
        return "skipped"
    return f"{counts['passed']}/{rounds}" + "  FAILED" * (counts["passed"] < rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=20)
    parser.add_argument("--out", type=Path, default=Path("artifacts/soak"), help="where failed rounds are kept")
    parser.add_argument("arguments", nargs="+", help="pytest's, after --")
    options = parser.parse_args()
    if options.repeat < 1:
        parser.error(f"REPEAT is a whole number from 1 up, not {options.repeat}.")
    out = options.out / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"  # two soaks may run side by side
    counts, verdicts = defaultdict(Counter), []
    with contextlib.suppress(KeyboardInterrupt):  # the rounds so far still have their rates
        for number in range(1, options.repeat + 1):
            has_passed, tests = play_round(number, out / f"round-{number}", options.arguments)
            verdicts.append(has_passed)
            for name, outcome in tests.items():
                counts[name][outcome] += 1
    rows = [[name, rate(counts[name], len(verdicts))] for name in sorted(counts)]
    summary = f"{table(['test', 'passed'], rows)}\n\n{sum(verdicts)} of {options.repeat} rounds passed.\n"
    print(f"\n{summary}", end="")
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("a") as file:
            file.write(f"### Soak\n\n```\n{summary}```\n")
    return int(sum(verdicts) < options.repeat or any("FAILED" in row[1] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
