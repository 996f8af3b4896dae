"""A scheduler that places pods by their resource requests (kubernetes/kubernetes #45220 and #116717)."""
