"""Runs actionlint, which it installs in unkind's tool cache."""

import os
import sys

from unkind.tools import cache, conda

VERSION = "1.7.7"


def install(programs, rubbish):
    conda.unpack("actionlint", VERSION, rubbish / "package")
    (rubbish / "package" / "bin" / "actionlint").rename(programs / "actionlint")


os.execv(cache.ensure(f"actionlint-{VERSION}", install) / "actionlint", ["actionlint", *sys.argv[1:]])
