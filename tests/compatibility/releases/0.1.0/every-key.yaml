# Loaded and never played. It has every key, step and fault, in each of their forms.
apiVersion: unkind/v1
kind: Scenario
name: every-key
description: All that a scenario can say.
clusters:
  main: {nodes: 2, kubernetes: 1.34.3, featureGates: {InPlacePodVerticalScaling: true}, capacity: {cpu: 4, memory: 8Gi}}
  real: {realKubelet: true, kindConfig: kind.yaml}
  bare:
controllers:
  maker:
    command: [python3, maker.py, 1, true]
    env: {TEXT: a, NUMBER: 1.5, SWITCH: true}
    cwd: .
    cluster: main
    serviceAccount: default/maker
    onExit: restart
    webhook: {port: 9443, certDir: certificates}
    links: {bare: BARE_KUBECONFIG}
  second: {command: python3 maker.py, webhook: true, onExit: ignore}
  third: {command: [python3], webhook: false, onExit: fail}
always:
  - {name: few, resource: pods, cluster: main, namespace: a, selector: app=web, count: {min: 0, max: 3}}
  - {resource: pods, path: .spec.nodeName, equals: node-1, allowEmpty: true}
  - {object: pod/never, exists: false}
steps:
  - apply: pod.yaml
  - apply: &map {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
  - apply: [pod.yaml, *map]
  - apply: {from: pod.yaml, cluster: bare, namespace: a}
  - apply: {from: [pod.yaml, *map]}
  - apply: {from: *map}
  - patch: {object: pod/web, merge: {status: {phase: Failed}}, subresource: status, cluster: main, namespace: a}
  - patch: {object: pod/web, json: [{op: remove, path: /metadata/labels}]}
  - resize: {object: pod/web, requests: {cpu: 1}, limits: {memory: 1Gi}, container: web, cluster: main, namespace: a}
  - delete: pod/web
  - delete: {object: pod/web, gracePeriod: 0, cluster: main, namespace: a}
  - loadImage: web:1
  - loadImage: {image: "web:1", cluster: real}
  - start: maker
  - start: {controller: second, cluster: main}
  - start: third
  - stop: third
  - stop: {controller: kube-scheduler, cluster: bare}
  - restart: kube-controller-manager
  - restart: {controller: kube-scheduler, cluster: bare}
  - register:
      controller: maker
      from: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: a}}
  - inject: {fault: latency, target: maker, delay: 1m30s, jitter: 0.5, reconnect: true, for: 500ms}
  - inject: {fault: bandwidth, target: maker/bare, rate: 10, reconnect: true}
  - inject: {fault: stall, target: maker/webhook, reconnect: false}
  - inject: {fault: partition, target: kube-scheduler, cluster: bare}
  - inject:
      fault: reset
      target: maker
      when: {verb: patch, resource: pods, subresource: "", namespace: a, name: web, selector: a=b, path: a, body: b, nth: 2}
  - inject:
      name: held
      fault: hold-request
      target: maker
      match: &match
        {verb: [get, list, watch, create, update, patch, delete, deletecollection], resource: pods, subresource: status,
         namespace: a, name: web, selector: a=b, path: ^/api, body: Ready, nth: 2, times: 3}
  - inject: {fault: delay-request, target: maker, delay: 1}
  - inject: {fault: fail-request, target: maker, status: 429, headers: {Retry-After: 1}, body: later, match: {body: a}}
  - inject: {name: refused, fault: fail-request, target: maker, body: {kind: Status}}
  - inject: {fault: lose-response, target: maker, status: 504}
  - inject: {fault: crash-after, target: maker, match: {verb: create}}
  - inject: {fault: hold-watch, target: maker, expire: true}
  - inject: {fault: delay-watch, target: maker, delay: 1s}
  - inject: {fault: silence-watch, target: maker}
  - inject: {fault: expire-watch, target: kube-controller-manager}
  - inject: {fault: stale-list, target: maker}
  - inject: {fault: kill, target: etcd, cluster: bare}
  - inject: {fault: freeze, target: kube-apiserver}
  - inject: {name: any-node, fault: freeze, target: node}
  - inject: {name: one-node, fault: kill, target: node/node-1}
  - await: held
  - await: {fault: held, times: 2, within: 1h}
  - await: {controller: maker, cluster: main, request: {verb: patch, resource: pods, nth: 2}, name: asks, within: 5}
  - release: held
  - drop: held
  - heal: held
  - eventually: {name: runs, object: pod/web, cluster: main, namespace: a, path: .status.phase, equals: Running, within: 5s}
  - eventually: {resource: pods, selector: app=web, path: .status.podIP, allowEmpty: true}
  - eventually: {resource: pods, count: {min: 1, max: 2}}
  - eventually: {object: pod/web, exists: true}
  - consistently: {name: stays, object: pod/web, cluster: main, namespace: a, path: .spec.priority, equals: 0, for: 1s}
  - consistently: {resource: pods, selector: app=web, path: .status.podIP, allowEmpty: true, for: 1s}
  - consistently: {resource: pods, count: 1, for: 1s}
  - consistently: {object: pod/web, exists: true, for: 1s}
  - tally: {name: once, resource: pods, cluster: main, namespace: a, maxCreated: 1, maxDeleted: 0}
  - idle: {name: rests, for: 1s, maxRequests: 0}
  - settle:
  - settle: {}
  - settle: {quiet: 1s, within: 10s}
