"""Explores every subject, and prints what was found beside what is there to find."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
PLANTED = {
    "issuer": ("generated-name", "status-first", "late-owner"),
    "volumes": ("release-first", "stuck-finalizer", "drop-conflict"),
    "mirror": ("missed-delete", "exit-on-500", "no-rewatch", "hot-loop"),
    "pool": ("stale-own-write", "unsynced-cache"),
}
PLANTED_TO_FIND = 10
ROW = "{:<26}{:<28}{:<8}{:>9}{:>9}  {}"


@dataclass(frozen=True)
class Subject:
    name: str
    source: str
    buggy: bool = False
    planted: str = ""
    # Released software has other bugs too. A finding is the known one if its symptom and plan have all of these words.
    cause: tuple[str, ...] = ()

    @property
    def expected(self):
        return ("" if self.buggy else "no ") + (" ".join(self.cause) or ("a finding" if self.buggy else "finding"))

    def agrees_with(self, findings):
        return self.buggy == any(
            all(word in f"{each['symptom']} {each['plan']}" for word in self.cause) for each in findings
        )


def subjects():
    for operator, bugs in PLANTED.items():
        scenario = f"planted/{operator}.scenario.yaml"
        yield from (Subject(f"{operator}-{bug}", scenario, buggy=True, planted=bug) for bug in bugs)
        yield Subject(f"{operator}-correct", scenario)
    yield Subject("kopf-1.42.1", "test_released.py::test_kopf_1_42_1", buggy=True, cause=("watch", "429"))
    yield Subject("kopf-1.42.2", "test_released.py::test_kopf_1_42_2")
    yield Subject(
        "job-1.32.3",
        "test_released.py::test_job_controller_1_32_3",
        buggy=True,
        cause=("one-pod-per-job", "hold-watch"),
    )
    yield Subject("scheduler-no-cache-wait", "test_reference.py::test_scheduler_with_no_cache_wait", buggy=True)
    for name in ("scheduler", "gate", "resize", "dispatcher", "topology"):
        yield Subject(f"{name}-fixed", f"test_reference.py::test_{name}")


def explore(subject, options):
    """Prints the subject's row, and says whether the outcome is the expected one."""
    out, log = options.out / subject.name, options.out / f"{subject.name}.log"
    shutil.rmtree(out, ignore_errors=True)  # or the last exploration would be resumed
    command = [Path(sys.executable).with_name("unkind"), "explore", HERE / subject.source, "--out", out]
    command += ["--backend", options.backend, "--jobs", options.jobs]
    # A bug may lie in any shard, so a buggy subject is always explored whole.
    command += ["--first"] if subject.buggy else ["--budget", options.budget, "--shard", options.shard]
    with log.open("w") as output:
        environment = os.environ | {"PLANTED_BUG": subject.planted}
        code = subprocess.run(command, env=environment, stdout=output, stderr=output).returncode
    if code not in (0, 1) or not (out / "summary.json").exists():
        print(ROW.format(subject.name, subject.expected, "NO", "", "", f"exit code {code}: see {log}"), flush=True)
        return False
    summary = json.loads((out / "summary.json").read_text())
    agrees = summary["tried"] > 0 and subject.agrees_with(summary["findings"])
    found = "; ".join(f"{each['symptom']} ({each['plan']})" for each in summary["findings"]) or "nothing"
    cost = f"{summary['tried']}/{summary['planned']}", f"{summary['seconds']:.0f}"
    print(ROW.format(subject.name, subject.expected, "yes" if agrees else "NO", *cost, found), flush=True)
    return agrees


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="explore the subjects whose names contain one of these")
    parser.add_argument("--backend", default="local")
    parser.add_argument("--budget", default="2m", help="for each subject that should have no finding")
    parser.add_argument("--shard", default="1/1", help="for the same subjects")
    parser.add_argument("--jobs", default="2")
    parser.add_argument("--out", type=Path, default=Path("artifacts/explore"))
    options = parser.parse_args()
    chosen = [subject for subject in subjects() if any(part in subject.name for part in options.only or [""])]
    if not chosen:
        parser.error(f"No subject has such a name. Choose from: {', '.join(each.name for each in subjects())}.")
    options.out.mkdir(parents=True, exist_ok=True)
    print(ROW.format("subject", "expected", "agrees", "trials", "seconds", "found"), flush=True)
    wrong = [subject for subject in chosen if not explore(subject, options)]
    planted, missed = (sum(bool(subject.planted) for subject in group) for group in (chosen, wrong))
    if planted:
        print(f"\nFound {planted - missed} of {planted} planted bugs.")
    return int(len(wrong) > missed or planted - missed < min(planted, PLANTED_TO_FIND))


if __name__ == "__main__":
    sys.exit(main())
