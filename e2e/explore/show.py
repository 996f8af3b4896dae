"""Explores every subject, and prints what was found beside what is there to find."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from subjects import subjects

HERE = Path(__file__).parent
ROW = "{:<33}{:<8}{:>9}{:>9}  {}"


def wait(process, subject, summary):
    """Released software has other bugs too, so it is explored until the known one shows, and not until the first."""
    while process.poll() is None:
        may_end = subject.is_buggy and not subject.planted and summary.exists()
        if may_end and subject.agrees_with(json.loads(summary.read_text()).get("findings", [])):
            process.terminate()
            process.wait()
            return 1
        time.sleep(1)
    return process.returncode


def explore(subject, options):
    """Prints the subject's row, and says whether the outcome is the expected one."""
    out, log = options.out / subject.name, options.out / f"{subject.name}.log"
    shutil.rmtree(out, ignore_errors=True)  # or the last exploration would be resumed
    command = [Path(sys.executable).with_name("unkind"), "explore", HERE / subject.source, "--out", out]
    command += ["--backend", options.backend, "--jobs", options.jobs]
    command += ["--patience=5s"] if subject.planted else []  # a planted bug never mends itself
    # A bug may lie in any shard, so a buggy subject is always explored whole.
    command += ["--budget=10m"] if subject.is_buggy else ["--budget", options.budget, "--shard", options.shard]
    command += ["--first"] if subject.planted else []
    with log.open("w") as output:
        environment = os.environ | {"PLANTED_BUG": subject.planted}
        with subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process:
            code = wait(process, subject, out / "summary.json")
    if code not in (0, 1) or not (out / "summary.json").exists():
        print(ROW.format(subject.name, "NO", "", "", f"exit code {code}: see {log}"), flush=True)
        return False
    summary = json.loads((out / "summary.json").read_text())
    agrees = summary["tried"] > 0 and subject.agrees_with(summary["findings"])
    found = (
        "; ".join("{symptom}, {reproduced}/{runs} ({plan})".format(**each) for each in summary["findings"]) or "nothing"
    )
    cost = f"{summary['tried']}/{summary['planned']}", f"{summary['seconds']:.0f}"
    print(ROW.format(subject.name, "yes" if agrees else "NO", *cost, found), flush=True)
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
    print(ROW.format("subject", "agrees", "trials", "seconds", "found"), flush=True)
    wrong = [subject.name for subject in chosen if not explore(subject, options)]
    print(
        f"\n{len(chosen) - len(wrong)} of {len(chosen)} subjects agree." + "".join(f"\n  not {name}" for name in wrong)
    )
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
