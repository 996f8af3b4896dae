"""A user who is not root installs unkind outside the checkout, and runs what `unkind init` writes."""

import asyncio
import functools
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
import rattler

from unkind.tools import catalog

PROJECT = Path(__file__).parents[2]
NOBODY = 65534
NOT_ROOT = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
PACKAGED = {"harness/": "", "controllers/": "", "kind-configs/": "unkind/clusters/kind/configs/"}


@pytest.fixture(scope="module")
def public():
    """pytest's own temporary folders are closed to other users."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def wheel(public):
    """Built from the sdist, as a release would be."""
    subprocess.run([sys.executable, "-m", "uv", "build", "--quiet", "--out-dir", public, PROJECT], check=True)
    return next(public.glob("*.whl"))


@pytest.fixture(scope="module")
def programs(public):
    (public / "programs").mkdir()
    for program in catalog.LOCAL_PROGRAMS:
        shutil.copy(catalog.locate(program), public / "programs")
    return public / "programs"


@pytest.fixture(scope="module", params=["3.11", "3.13"])
def python(request, public):
    async def install():
        channel = os.environ.get("UNKIND_CONDA_CHANNEL", "conda-forge")
        specs = [f"python {request.param}.*"]
        records = await rattler.solve([channel], specs, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, public / request.param, cache_dir=public / "packages", show_progress=False)

    asyncio.run(install())
    return public / request.param / "bin" / "python"


def test_the_wheel_has_every_file(wheel):
    tracked = subprocess.check_output(["git", "ls-files", *PACKAGED], cwd=PROJECT, text=True).splitlines()
    wanted = {new + path.removeprefix(old) for path in tracked for old, new in PACKAGED.items() if path.startswith(old)}
    assert "unkind/scenario/schema.json" in wanted
    assert wanted - set(zipfile.ZipFile(wheel).namelist()) == set()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_init_and_pytest(public, wheel, programs, python, source):
    home = Path(tempfile.mkdtemp(prefix="a new user ", dir=public))
    subprocess.run(["git", "clone", "--quiet", "--bare", "--no-hardlinks", PROJECT, home / "unkind.git"], check=True)
    if NOT_ROOT:
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", home], check=True)
    env = {name: value for name, value in os.environ.items() if name.startswith(("PIP_", "SSL_"))}
    env |= {"HOME": str(home), "PATH": f"{home}/venv/bin:{os.defpath}", "UNKIND_BIN_DIR": str(programs)}
    run = functools.partial(subprocess.check_output, cwd=home, env=env, text=True, timeout=600, **NOT_ROOT)
    run([python, "-m", "venv", "venv"])
    run(["pip", "install", "--quiet", wheel if source == "wheel" else f"git+{(home / 'unkind.git').as_uri()}"])
    output = run("mkdir trial && cd trial && unkind init && pytest --unkind-backend=local", shell=True)
    assert f"Python {python.parents[1].name}." in output
    assert "2 passed" in output
