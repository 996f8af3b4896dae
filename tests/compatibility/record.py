"""Records the installed unkind's promises in releases/VERSION/. Run it once for each release, and commit the folder.

    PATH=$PWD/.venv/bin:$PATH python tests/compatibility/record.py

First add the release's new scenario keys to inputs/every-key.yaml. A recorded folder is never edited.
"""

import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from surface import surface

HERE = Path(__file__).parent


def keep(work, release):
    """Copies the inputs, the summary, the finding and one run behind it, without this machine's paths."""
    shutil.copytree(HERE / "inputs", release)
    exploration = work / "exploration"
    run = min((exploration / "confirmations").iterdir())
    files = {release / "run" / name: run / name for name in ("history.jsonl", "result.json")}
    for file in (exploration / "summary.json", *exploration.glob("findings/*.yaml")):
        files[release / file.relative_to(work)] = file
    for copy, file in files.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(file.read_text().replace(str(work), "/project"))
    (release / "surface.txt").write_text("\n".join(surface()) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(HERE / "inputs", folder, dirs_exist_ok=True)
        command = ["unkind", "explore", "maker.yaml", "--first", "--backend=local", "--out=exploration"]
        if subprocess.run(command, cwd=folder).returncode != 1:
            sys.exit("The exploration did not find the bug in inputs/maker.py. Mend that first.")
        keep(Path(folder).resolve(), HERE / "releases" / version("unkind"))
