"""Fixtures, subtests and unittest behave as usual, and result.json says what pytest says."""

import json

import pytest
from commands import command, copy_support

CONFTEST = "def pytest_addoption(parser): parser.addoption('--kubeconfig')"
SCENARIO = "apiVersion: unkind/v1\nkind: Scenario\nsteps: [{eventually: {resource: nodes}}]"
TESTS = """
import unittest, pytest
from support import *

@pytest.fixture
def tidy(lab):
    kube = lab.cluster()
    yield kube
    kube.delete("cm/a")
    kube.eventually("cm/a", exists=False)

def test_teardown_uses_the_cluster(tidy):
    tidy.apply(configmap("a"))
    tidy.always("is-there", "cm/a")

def test_teardown_fails(tidy):
    pass

@pytest.fixture
def broken(lab):
    raise OSError("no database")

def test_set_up_fails(broken):
    pass

def test_subtest(lab, subtests):
    with subtests.test():
        assert 1 == 2, "in a subtest"

def test_subtest_skipped(lab, subtests):
    with subtests.test():
        pytest.skip()

@pytest.mark.xfail(strict=True)
def test_strict_xfail(lab):
    pass

@pytest.mark.usefixtures("lab")
class TestCase(unittest.TestCase):
    def test_fails(self):
        self.assertEqual(1, 2, "by unittest")

    def test_subtest(self):
        with self.subTest():
            self.fail("in a subTest")

    def test_skips(self):
        self.skipTest("not today")

    def test_passes(self):
        self.assertTrue(True)
"""
EXPECTED = {
    "test_teardown_uses_the_cluster": ("pass", ""),
    "test_teardown_fails": ("error", "refused with 404"),
    "test_set_up_fails": ("error", "no database"),
    "test_subtest": ("fail", "in a subtest"),
    "test_subtest_skipped": ("pass", ""),
    "test_strict_xfail": ("fail", "XPASS"),
    "TestCase::test_fails": ("fail", "by unittest"),
    "TestCase::test_subtest": ("fail", "in a subTest"),
    "TestCase::test_skips": ("inconclusive", "not today"),
    "TestCase::test_passes": ("pass", ""),
    "short": ("pass", ""),
}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    copy_support(folder)
    files = {"test_it.py": TESTS, "conftest.py": CONFTEST, "short.scenario.yml": SCENARIO}
    for name, text in files.items():
        (folder / name).write_text(text)
    output = command(folder, "pytest", "--unkind-out=out", "--numprocesses=1", "--kubeconfig=mine")[1]
    results = [json.loads(path.read_text()) for path in folder.glob("out/*/result.json")]
    return output, {result["name"].partition("::")[2]: result for result in results}


@pytest.mark.parametrize("name", EXPECTED)
def test_the_result_agrees_with_pytest(session, name):
    verdict, message = EXPECTED[name]
    result = session[1][name]
    assert (result["verdict"], message in result["message"]) == (verdict, True), result["message"]


def test_the_header_shows_once_under_xdist(session):
    assert session[0].count("unkind: backend local (UNKIND_BACKEND), nodes simulated, kubernetes 1.") == 1


def test_only_the_broken_fixtures_are_errors(session):
    assert ", 2 errors" in session[0].splitlines()[-1]
