apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: sample
  annotations: {ray.io/overwrite-container-cmd: "true"}
spec:
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
          # On real nodes this stands in for Ray, whose image is large.
          - name: head
            image: busybox:stable
            command: [sleep, "3600"]
            readinessProbe: {exec: {command: ["true"]}}
            livenessProbe: {exec: {command: ["true"]}}
