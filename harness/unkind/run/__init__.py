"""One run's machinery, behind the handles in `lab`."""
