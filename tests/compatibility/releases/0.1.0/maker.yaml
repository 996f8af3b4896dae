apiVersion: unkind/v1
kind: Scenario
name: maker
clusters: {main: {nodes: 0}}
controllers:
  maker: {command: [python3, maker.py]}
always:
  - {name: only-one, resource: configmaps, selector: app=made, count: {max: 1}}
steps:
  - start: maker
  - eventually: {name: made, resource: configmaps, selector: app=made, count: {min: 1}}
