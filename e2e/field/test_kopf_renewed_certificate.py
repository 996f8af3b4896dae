"""nolar/kopf #1135: the webhook goes on serving its first certificate, so after a renewal nothing is admitted."""

from functools import partial

import pytest
from objects import pod_spec
from releases import kopf_run

renewal = partial(pytest.mark.bug, "kopf-renewed-certificate", trigger="renew the webhook's certificate and CA")
BUGGY, FIXED = "1.40.1", "1.41.0"
WEBHOOK = {
    "name": "unprivileged.field.unkind.test",
    "admissionReviewVersions": ["v1"],
    "sideEffects": "None",
    "clientConfig": {"service": {"namespace": "default", "name": "kopf", "path": "/unprivileged"}},
    "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
}
CONFIGURATION = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}


def run_pods(kube, count, check):
    """A ReplicaSet asks again when its pod is refused, as it does while the fixed release takes up the new files."""
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod_spec()}
    spec = {"replicas": count, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    kube.apply({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web"}, "spec": spec})
    kube.eventually("pods", count=count, within="8s", name=check)


def renew_under_a_working_webhook(lab, release):
    kube = lab.cluster()
    operator = lab.controller(kopf_run(release, "admission.py"), kube, name="kopf", start=False)
    webhook = operator.webhook()
    operator.start()
    webhook.register({**CONFIGURATION, "metadata": {"name": "kopf"}, "webhooks": [WEBHOOK]})
    run_pods(kube, 1, "admitted-at-first")
    webhook.renew_certificate()
    return kube


@renewal(role="buggy", release=BUGGY)
def test_kopf_admits_nothing_more(lab):
    kube = renew_under_a_working_webhook(lab, BUGGY)
    with lab.expect_violation("admitted-after-renewal"):
        run_pods(kube, 2, "admitted-after-renewal")
    [refusal] = kube.get("replicaset/web")["status"]["conditions"]
    assert "certificate signed by unknown authority" in refusal["message"]


@renewal(role="fixed", release=FIXED)
def test_kopf_serves_the_new_certificate(lab):
    run_pods(renew_under_a_working_webhook(lab, FIXED), 2, "admitted-after-renewal")
