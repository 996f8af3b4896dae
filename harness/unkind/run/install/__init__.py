"""An operator as it ships: its objects in the cluster, and a replica for each of its pods."""
