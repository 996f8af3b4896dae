"""What the product imports is declared, and does not merely come along with something else."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]


def distribution(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[-\w.]+", requirement)[0]).lower()


def imports(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_imported_package_is_a_dependency():
    declared = set(map(distribution, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]))
    files = [*ROOT.glob("harness/**/*.py"), *ROOT.glob("harness/**/*.py.in"), *ROOT.glob("controllers/**/*.py")]
    importers = {module: file for file in files for module in imports(file)}
    foreign = importers.keys() - sys.stdlib_module_names - {"unkind", "unkind_controllers"}
    providers = packages_distributions()
    assert "aiohttp" in foreign
    undeclared = [name for name in foreign if declared.isdisjoint(map(distribution, providers.get(name, [])))]
    assert {name: importers[name] for name in undeclared} == {}
