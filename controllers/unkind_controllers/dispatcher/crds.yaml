apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workerclusters.dispatcher.unkind.example
spec:
  group: dispatcher.unkind.example
  scope: Cluster
  names: {kind: WorkerCluster, plural: workerclusters, singular: workercluster}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Active, type: string, jsonPath: '.status.conditions[?(@.type=="Active")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Active")].reason'}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63}  # it becomes a label value
            spec:
              type: object
              required: [secretName]
              properties:
                secretName:
                  description: A Secret in the dispatcher's namespace, with the key "kubeconfig".
                  type: string
                  minLength: 1
            status:
              type: object
              properties:
                failedConnects:
                  description: Attempts to connect that have failed since the last one that worked.
                  type: integer
                conditions:
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloads.dispatcher.unkind.example
spec:
  group: dispatcher.unkind.example
  scope: Namespaced
  names: {kind: Workload, plural: workloads, singular: workload}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Cluster, type: string, jsonPath: .status.clusterName}
        - {name: Finished, type: string, jsonPath: '.status.conditions[?(@.type=="Finished")].reason'}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63}  # it becomes a Job's name
            spec:
              type: object
              required: [requests, job]
              x-kubernetes-validations:
                - {rule: self == oldSelf, message: "a workload cannot change: delete it and submit another"}
              properties:
                quota:
                  description: The WorkloadQuota to charge, in the same namespace of the worker.
                  type: string
                  default: default
                requests:
                  description: What to charge.
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    pattern: '^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$'
                job:
                  description: The spec of the Job to run.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                clusterName: {type: string}
                conditions:
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadquotas.dispatcher.unkind.example
spec:
  group: dispatcher.unkind.example
  scope: Namespaced
  names: {kind: WorkloadQuota, plural: workloadquotas, singular: workloadquota}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [limits]
              properties:
                limits:
                  description: The most that unfinished workloads may request in all. What is not named is zero.
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    pattern: '^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$'
