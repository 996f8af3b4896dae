apiVersion: unkind/v1
kind: Scenario
name: redeploy
description: A Deployment is deleted and made again.
steps:
  - await: {controller: kube-controller-manager, request: {verb: watch, resource: deployments}}
  - apply: &web
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec: {containers: [{name: main, image: "busybox:stable", command: [sleep, "3600"]}]}
  - eventually: {name: it-is-available, object: deployment/web, path: .status.availableReplicas, equals: 1, within: 10s}
  - delete: deployment/web
  - eventually: {name: its-pods-go, resource: pods, count: 0}
  - apply: *web
  - eventually: {name: it-is-back, object: deployment/web, path: .status.availableReplicas, equals: 1, within: 10s}
