# For lab.cluster(nodes=N), which makes the workers N - 1 and lets pods run on the control plane too.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
  - role: worker
# With one control plane, an election would only make a restarted component wait for its old lease.
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    controllerManager:
      extraArgs: {leader-elect: "false"}
    scheduler:
      extraArgs: {leader-elect: "false"}
