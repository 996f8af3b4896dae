apiVersion: unkind/v1
kind: Scenario
name: pool
controllers:
  pool: {command: [python3, pool.py]}
always:
  - {name: never-overfull, resource: secrets, selector: app=pool, count: {max: 4}}
steps:
  - start: pool
  - await: {controller: pool, request: {verb: watch, resource: configmaps}, within: 5s, name: watches-configmaps}
  - await: {controller: pool, request: {verb: watch, resource: secrets}, within: 5s, name: watches-secrets}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: tokens, labels: {app: pool}}, data: {size: "4"}}
  - eventually: {name: pool-fills, resource: secrets, selector: app=pool, count: 4, within: 5s}
