import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def built():
    subprocess.run(["go", "build", "-buildvcs=false", "-o", "bin/manager", "."], cwd=HERE, check=True)


@pytest.fixture(autouse=True)
def in_the_project(built, monkeypatch):
    monkeypatch.chdir(HERE)
