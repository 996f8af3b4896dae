"""A small operator that expects a pod, and the manifests that it ships with."""

import sys
from pathlib import Path

COMMAND = [sys.executable, Path(__file__).with_name("cluster") / "clients" / "shipped_operator.py"]
LABELS = {"app": "greeter"}
RBAC = "rbac.authorization.k8s.io"


def obj(api, kind, name="greeter", annotations=None, **rest):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name, "annotations": annotations or {}}, **rest}


def deployment(name="greeter", replicas=1, args=()):
    container = {
        "name": "manager",
        "image": "example.test/greeter",
        "command": ["/manager"],
        "args": ["--pod=$(POD)", *args],
        "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "ports": [{"name": "health", "containerPort": 8081}, {"name": "hook", "containerPort": 9443}],
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": "health"}, "initialDelaySeconds": 300},
        "volumeMounts": [{"name": "words", "mountPath": "/etc/greeter"}, {"name": "tls", "mountPath": "/certs"}],
    }
    pod = {
        "serviceAccountName": "greeter",
        "containers": [{"name": "sidecar", "image": "example.test/sidecar"}, container],
        "volumes": [
            {"name": "words", "configMap": {"name": "words"}},
            {"name": "tls", "secret": {"secretName": "tls"}},
        ],
    }
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod}
    return obj(
        "apps/v1",
        "Deployment",
        name,
        spec={"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    )


def manifests(**options):
    """For the namespace `system`."""
    rule = {"apiGroups": ["", "coordination.k8s.io"], "resources": ["configmaps", "leases"], "verbs": ["*"]}
    webhook = {
        "name": "greeter.unkind.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 2,
        "clientConfig": {"service": {"namespace": "system", "name": "greeter"}},
        "objectSelector": {"matchLabels": {"greet": "me"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
    }
    certificate = {"secretName": "tls", "dnsNames": ["greeter.system.svc"], "issuerRef": {"name": "greeter"}}
    return [
        obj("v1", "ServiceAccount"),
        obj(f"{RBAC}/v1", "ClusterRole", rules=[rule]),
        obj(
            f"{RBAC}/v1",
            "ClusterRoleBinding",
            roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": "greeter"},
            subjects=[{"kind": "ServiceAccount", "name": "greeter", "namespace": "system"}],
        ),
        obj("v1", "ConfigMap", "words", data={"greeting": "hello"}),
        obj("v1", "Service", spec={"selector": LABELS, "ports": [{"port": 443, "targetPort": "hook"}]}),
        obj("cert-manager.io/v1", "Issuer", spec={"selfSigned": {}}),
        obj("cert-manager.io/v1", "Certificate", spec=certificate),
        obj(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            annotations={"cert-manager.io/inject-ca-from": "system/greeter"},
            webhooks=[webhook],
        ),
        deployment(**options),
    ]
