"""The back ends: where control planes come from."""
