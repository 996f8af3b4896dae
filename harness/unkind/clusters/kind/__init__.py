"""The kind back end: real nodes in Docker or Podman containers."""
