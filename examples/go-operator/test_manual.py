"""Keeps the README's first example and the how-to true. No part of the example itself."""

import re
from pathlib import Path

PROJECT = Path(__file__).parents[2]


def code_in(page):
    return re.findall(r"```python\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL)


def test_the_readme_example_passes(lab):
    names = {}
    exec(code_in("README.md")[0], names)
    [test] = [value for name, value in names.items() if name.startswith("test_")]
    test(lab)


def test_the_how_to_shows_only_lines_of_the_example():
    shown = {line.strip() for block in code_in("docs/from-a-bug-report.md") for line in block.splitlines()}
    assert {line.strip() for line in Path("test_backup.py").read_text().splitlines()} >= shown != set()
