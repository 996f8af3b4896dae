apiVersion: unkind/v1
kind: Scenario
name: rotator
controllers:
  rotator: {command: [python3, rotator.py]}
steps:
  - apply: ../../field/operators/widget-crd.yaml
  - start: rotator
  - await: {controller: rotator, request: {verb: watch, resource: widgets}}
  - exploreFromHere:
  - apply: {apiVersion: field.unkind.test/v1, kind: Widget, metadata: {name: key, labels: {app: rotator}}, spec: {round: 1}}
  - eventually: {name: it-has-a-secret, object: secret/key, exists: true, within: 5s}
  - settle: {quiet: 300ms}
  - patch: {object: widget/key, merge: {spec: {round: 2}}}
  - eventually: {name: round-two-begins, object: widget/key, path: .status.round, equals: 2, within: 5s}
