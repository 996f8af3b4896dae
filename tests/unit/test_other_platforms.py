"""Where unkind cannot run it says so, and the project's other tests still do. The platform is only pretended."""

import subprocess
import sys

PRETEND = (
    "import sys, urllib.request, zoneinfo, pytest; sys.platform = 'darwin'; sys.modules.update(fcntl=None, uvloop=None)"
)
MESSAGE = "unkind runs on Linux, not on darwin. Use a Linux VM"


def elsewhere(folder, call):
    code = f"{PRETEND}; from unkind.cli import main; sys.exit({call})"
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_commands(tmp_path):
    assert elsewhere(tmp_path, "main(['init'])")[0] == 0
    code, output = elsewhere(tmp_path, "main(['run', '.'])")
    assert (code, output.startswith(f"unkind: {MESSAGE}")) == (4, True), output


def test_only_the_tests_that_need_it_fail(tmp_path):
    elsewhere(tmp_path, "main(['init'])")
    (tmp_path / "test_unit.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    output = elsewhere(tmp_path, "pytest.main(['--tb=line', '-Wignore'])")[1]
    assert "1 failed, 1 passed, 1 error" in output, output
    assert (MESSAGE in output, "ModuleNotFoundError" in output) == (True, False), output
