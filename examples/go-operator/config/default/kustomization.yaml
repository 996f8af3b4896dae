resources: [rbac.yaml, manager.yaml]
