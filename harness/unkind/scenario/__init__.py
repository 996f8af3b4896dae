"""YAML scenarios: checked whole, then played as calls on a Lab."""

from pathlib import Path

SCHEMA = Path(__file__).with_name("schema.json")  # here, as `unkind init` reads it on any platform
