apiVersion: unkind/v1
kind: Scenario
name: defaulter
controllers:
  defaulter: {command: [python3, defaulter.py], webhook: true}
steps:
  - start: defaulter
  - register:
      controller: defaulter
      from:
        apiVersion: admissionregistration.k8s.io/v1
        kind: MutatingWebhookConfiguration
        metadata: {name: defaulter}
        webhooks:
          - name: defaulter.unkind.test
            admissionReviewVersions: [v1]
            sideEffects: None
            failurePolicy: Ignore
            objectSelector: {matchLabels: {app: defaulter}}
            rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  - exploreFromHere:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order, labels: {app: defaulter}}, data: {colour: red}}
  - eventually: {name: it-is-filled, resource: secrets, selector: app=defaulter, count: 2, within: 5s}
