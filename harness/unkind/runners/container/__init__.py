"""What a kubelet gives a container: its environment and the files of its volumes."""
