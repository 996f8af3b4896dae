"""The handles that tests use, and nothing else."""
