"""Objects that name the Service system/webhook, as kubebuilder writes them."""

from support import crd

CONFIGURATION = {
    "apiVersion": "admissionregistration.k8s.io/v1",
    "kind": "ValidatingWebhookConfiguration",
    "metadata": {"name": "deny"},
    "webhooks": [
        {
            "name": "deny.unkind.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 2,
            "clientConfig": {"service": {"namespace": "system", "name": "webhook", "path": "/validate"}},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
            ],
        }
    ],
}
GADGETS = crd("Gadget")
GADGETS["spec"]["versions"].append({**GADGETS["spec"]["versions"][0], "name": "v2", "storage": False})
GADGETS["spec"]["conversion"] = {
    "strategy": "Webhook",
    "webhook": {
        "conversionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": "system", "name": "webhook", "path": "/convert"}},
    },
}


def gadget(name, version):
    return {"apiVersion": f"test.unkind.dev/{version}", "kind": "Gadget", "metadata": {"name": name}}
