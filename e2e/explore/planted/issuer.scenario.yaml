apiVersion: unkind/v1
kind: Scenario
name: issuer
controllers:
  issuer: {command: [python3, issuer.py]}
always:
  - {name: one-secret-a-request, resource: secrets, selector: app=issuer, count: {max: 2}}
steps:
  - start: issuer
  - await: {controller: issuer, request: {verb: watch, resource: configmaps}, within: 5s, name: watches-configmaps}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: alpha, labels: {app: issuer}}, data: {state: wanted}}
  - eventually: {name: alpha-is-issued, object: configmap/alpha, path: .data.state, equals: issued, within: 5s}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: beta, labels: {app: issuer}}, data: {state: wanted}}
  - eventually: {name: beta-is-issued, object: configmap/beta, path: .data.state, equals: issued, within: 5s}
  - eventually: {name: both-have-a-secret, resource: secrets, selector: app=issuer, count: 2, within: 5s}
  - delete: configmap/alpha
  - eventually: {name: secret-goes-with-its-request, resource: secrets, selector: app=issuer, count: 1, within: 5s}
