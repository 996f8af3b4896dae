"""YAML scenarios: checked whole, then played as calls on a Lab."""
