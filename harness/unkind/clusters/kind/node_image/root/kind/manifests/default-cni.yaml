# What /kind/bin/pod-network reads with the kubelet's identity. kind looks for the next line.
# would you kindly template this file
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "unkind:pod-network"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [pod-network], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "unkind:pod-network"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "unkind:pod-network"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: pod-network, namespace: kube-system}
data:
  subnet: "{{ .PodSubnet }}"
