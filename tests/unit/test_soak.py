"""`make soak` counts a test that fails only now and then."""

import subprocess
import sys
from pathlib import Path

import soak

TESTS = """
import pathlib, pytest

def test_steady():
    assert True

def test_flaky():
    with pathlib.Path("count").open("a") as count:
        count.write("x")
        assert count.tell() != 2

@pytest.mark.skip
def test_elsewhere():
    pass
"""


def test_rates(tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS)
    command = [sys.executable, Path(soak.__file__), "--repeat=2", "--", "test_it.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    rows = {line.split()[0]: line.split()[1:] for line in done.stdout.splitlines() if "::" in line}
    assert rows == {
        "test_it::test_elsewhere": ["skipped"],
        "test_it::test_flaky": ["1/2", "FAILED"],
        "test_it::test_steady": ["2/2"],
    }
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "1 of 2 rounds passed.")
    assert [path.name for path in tmp_path.glob("artifacts/soak/*/*")] == ["round-2"]
