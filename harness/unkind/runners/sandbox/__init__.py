"""A pod's surroundings for a program of this machine: its own network, host name and mounts, with no root."""
