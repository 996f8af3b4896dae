# Loaded and never played.
apiVersion: unkind/v1
kind: Scenario
steps:
  - inject: {name: lost, fault: lose-response, target: maker, match: {verb: create}}
  - test: maker.py::test_maker
  - heal: lost
  - settle: {}
  - eventually: {resource: configmaps, count: 1}
  - consistently: {resource: configmaps, count: 1, for: 1s}
  - tally: {resource: configmaps, maxCreated: 1}
  - idle: {for: 1s, maxRequests: 0}
