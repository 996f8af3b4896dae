apiVersion: unkind/v1
kind: Scenario
name: leader
controllers:
  leader: {command: [python3, leader.py]}
steps:
  - start: leader
  - await: {controller: leader, request: {verb: watch, resource: secrets}}
  - exploreFromHere:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order, labels: {app: launcher}}, data: {state: new}}
  - eventually: {name: it-is-launched, object: configmap/order, path: .data.state, equals: launched, within: 5s}
