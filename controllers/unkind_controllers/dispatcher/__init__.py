"""Dispatches workloads from a manager cluster to the first worker cluster that admits them."""

from pathlib import Path

CRDS = Path(__file__).with_name("crds.yaml")
