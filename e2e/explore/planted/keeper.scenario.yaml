apiVersion: unkind/v1
kind: Scenario
name: keeper
clusters:
  main: {nodeTimeout: 10s}
controllers:
  keeper: {command: [python3, keeper.py]}
steps:
  - start: keeper
  - await: {controller: keeper, request: {verb: watch, resource: configmaps}}
  - exploreFromHere:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: alpha, labels: {app: keeper}}}
  - eventually: {name: alpha-runs, object: pod/alpha, path: .status.phase, equals: Running, within: 10s}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: beta, labels: {app: keeper}}}
  - eventually: {name: beta-is-made, object: pod/beta, exists: true, within: 10s}
