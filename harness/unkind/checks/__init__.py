"""Checks: pure functions of a history."""
