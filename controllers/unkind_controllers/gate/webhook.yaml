# Point clientConfig at the running gate, and add the caBundle of its certificate.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: unkind-gate
webhooks:
  - name: workloads.gate.unkind
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: {namespace: default, name: unkind-gate, path: /mutate}
    rules:
      - operations: [CREATE]
        apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets]
    # While the gate is down, only the workloads that opted in are refused.
    matchConditions:
      - name: opted-in
        expression: >-
          has(object.metadata.annotations) && 'gate.unkind/enabled' in object.metadata.annotations
