apiVersion: unkind/v1
kind: Scenario
name: volumes
controllers:
  volumes: {command: [python3, volumes.py]}
steps:
  - start: volumes
  - await: {controller: volumes, request: {verb: watch, resource: configmaps}, within: 5s, name: watches-configmaps}
  - apply: &disk {apiVersion: v1, kind: ConfigMap, metadata: {name: disk, labels: {app: volumes}}, data: {size: 1Gi}}
  - eventually: {name: key-is-made, object: secret/disk, exists: true, within: 5s}
  - delete: configmap/disk
  - eventually: {name: volume-goes, object: configmap/disk, exists: false, within: 5s}
  - eventually: {name: key-goes, object: secret/disk, exists: false, within: 5s}
  - apply: *disk
  - eventually: {name: key-is-made-again, object: secret/disk, exists: true, within: 5s}
