"""A node agent that resizes pods in place, and reproduces kubernetes/kubernetes #125559."""
