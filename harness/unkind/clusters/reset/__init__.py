"""Returns a cluster to the state in which it started, and verifies that it is there."""
