"""Nodes without a kubelet: they report what a kubelet would, and run no container."""
