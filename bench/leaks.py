"""Threads and descriptors after fifty new clusters and ten thousand requests."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from leaks import leaked

from bench.figure import Figure

CLUSTERS, REQUESTS = 50, 10_000


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        for what, count in leaked(Path(folder), CLUSTERS, REQUESTS).items():
            yield Figure(f"{CLUSTERS} clusters, {REQUESTS:,} requests: leaked {what}", count, "", at_most=0)
