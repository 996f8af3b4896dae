"""Writes each change of a cluster's objects into the history, over a connection that is never faulted."""
