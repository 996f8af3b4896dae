"""Benchmarks. Each module's `figures` yields what it measured; `python -m bench` prints the table."""
