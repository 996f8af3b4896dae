apiVersion: unkind/v1
kind: Scenario
name: mirror
controllers:
  mirror: {command: [python3, mirror.py]}
steps:
  - start: mirror
  - await: {controller: mirror, request: {verb: watch, resource: configmaps}, within: 5s, name: watches-configmaps}
  - await: {controller: mirror, request: {verb: watch, resource: secrets}, within: 5s, name: watches-secrets}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: alpha, labels: &first {app: mirror, edition: a}}, data: {colour: red}}
  - eventually: {name: alpha-is-copied, object: secret/alpha, exists: true, within: 5s}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: beta, labels: *first}, data: {colour: red}}
  - eventually: {name: beta-is-copied, object: secret/beta, exists: true, within: 5s}
  - patch: {object: configmap/alpha, merge: {metadata: {labels: {edition: b}}, data: {colour: tan}}}
  - eventually: {name: copy-follows, object: secret/alpha, path: .data.colour, equals: dGFu, within: 5s}
  - delete: configmap/beta
  - eventually: {name: copy-goes, object: secret/beta, exists: false, within: 5s}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: beta, labels: *first}, data: {colour: tan}}
  - eventually: {name: namesake-is-copied, object: secret/beta, path: .data.colour, equals: dGFu, within: 5s}
