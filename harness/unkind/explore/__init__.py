"""Finds bugs by trying faults systematically: baseline, plans, trials, findings."""
