apiVersion: unkind/v1
kind: Scenario
name: only-one-986a
clusters:
  main:
    nodes: 0
controllers:
  maker:
    command:
    - python3
    - maker.py
    cwd: ../..
always:
- name: only-one
  resource: configmaps
  selector: app=made
  count:
    max: 1
description: 'Found by unkind explore: ''only-one'' under maker: crash-after on verb=create resource=configmaps nth=1 times=1.
  Reproduced in 3 of 3 runs; see only-one-986a.html.'
steps:
- inject:
    name: crash-after
    fault: crash-after
    target: maker
    match:
      verb: create
      resource: configmaps
      subresource: ''
      nth: 1
- start: maker
- eventually:
    name: made
    resource: configmaps
    selector: app=made
    count:
      min: 1
- heal: crash-after
- settle:
    quiet: 500ms
    within: 15s
