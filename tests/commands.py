"""The installed commands, run as a user would run them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent


def command(folder, program, *arguments):
    env = {**os.environ, "UNKIND_BACKEND": "local"}
    done = subprocess.run([BIN / program, *arguments], cwd=folder, env=env, capture_output=True, text=True, timeout=300)
    assert "Traceback" not in done.stderr
    return done.returncode, done.stdout + done.stderr


def copy_support(folder):
    """For the tests of a made-up project."""
    for name in ("support.py", "apiclient.py"):
        shutil.copy(Path(__file__).with_name(name), folder)
