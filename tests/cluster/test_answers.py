"""An injected refusal, beside the one that the same request gets from the real apiserver."""

import json
import re
import socket

from objects import pod_spec
from support import CONFIGMAPS, HandClient, configmap

from unkind import faults
from unkind.system.background import poll

PODS = "/api/v1/namespaces/default/pods"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
APPLY = {"Content-Type": "application/apply-patch+yaml"}
STRANGER = {"Impersonate-User": "stranger"}
UID = r"[0-9a-f]{8}-[0-9a-f-]{27}"


def lease(name, **metadata):
    return {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name, **metadata}}


def read(answer, varying):
    text = json.dumps(answer.json())
    headers = {name: answer.headers[name] for name in ("Content-Type", "Cache-Control", "Retry-After")}
    return answer.status, headers, json.loads(re.sub(varying, "*", text) if varying else text)


def compare(operator, api, status, method, path, body=None, headers=None, varying=None):
    """`varying` is the text that an injected answer cannot know."""
    real = api.request(method, path, body, headers=headers)
    with operator.inject(faults.fail_request(status, path=".", resource="leases" if "leases" in path else None)):
        injected = api.request(method, path, body, headers=headers)
    assert read(injected, varying) == read(real, varying), f"{method} {path}"


def test_refusals_of_objects(kube, operator, api):
    kube.apply(configmap("a", key="value"), lease("a"))
    old = {"resourceVersion": "1"}
    anothers = configmap("a", key="other") | {"metadata": {"name": "a"}}
    for case in [
        (409, "POST", CONFIGMAPS, configmap("a")),
        (409, "POST", LEASES, lease("a")),
        (409, "POST", LEASES, lease("a", generateName="a-")),
        (409, "PUT", f"{LEASES}/a", lease("a", **old)),
        (409, "PATCH", f"{CONFIGMAPS}/a", {"metadata": old}),
        (409, "PATCH", f"{LEASES}/a?fieldManager=t", lease("a", **old), APPLY),
        (409, "PATCH", f"{CONFIGMAPS}/a?fieldManager=t", anothers, APPLY),
        (409, "DELETE", f"{LEASES}/a", {"preconditions": old}, None, r"record \(\d+"),
        (409, "DELETE", f"{CONFIGMAPS}/a", {"preconditions": {"uid": "other"}}, None, UID),
        (404, "GET", f"{CONFIGMAPS}/none"),
        (404, "PATCH", f"{LEASES}/none", {}),
        (404, "DELETE", "/api/v1/nodes/none"),
        (404, "GET", f"{PODS}/none/status"),
        (404, "POST", "/api/v1/namespaces/none/configmaps", configmap("a")),
        (404, "GET", "/api/v1/nothings"),
        (405, "POST", f"{CONFIGMAPS}/a", configmap("a")),
        (413, "POST", CONFIGMAPS, configmap("large", text="x" * 3_200_000)),
        (422, "POST", CONFIGMAPS, configmap("B"), None, r"(a lowercase|injected by)[^\"]*"),
        (422, "POST", LEASES, lease("B"), None, r"(a lowercase|injected by)[^\"]*"),
        (401, "GET", CONFIGMAPS, None, {"Authorization": "Bearer wrong"}),
        (403, "GET", CONFIGMAPS, None, STRANGER),
        (403, "GET", f"{CONFIGMAPS}?watch&fieldSelector=metadata.name=a", None, STRANGER),
        (403, "POST", LEASES, lease("b"), STRANGER),
        (403, "PATCH", "/api/v1/nodes/n/status", {}, STRANGER),
        (403, "GET", "/api/v1/namespaces/default", None, STRANGER),
        (403, "DELETE", CONFIGMAPS, None, STRANGER),
        (403, "GET", "/metrics", None, STRANGER),
    ]:
        compare(operator, api, *case)

    stranger = api.request("GET", CONFIGMAPS, headers={"Authorization": "Bearer wrong"})
    assert read(api.request("GET", CONFIGMAPS, headers={"Authorization": ""}), None)[2] == stranger.json()


def test_refusals_of_pods_and_of_a_service_account(lab, kube, operator, api):
    budget = {"minAvailable": 1, "selector": {}}
    kube.apply(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": pod_spec()},
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "unkind"}, "spec": budget},
    )
    kube.eventually("pdb/unkind", ".status.currentHealthy", equals=1)
    named = {"metadata": {"name": "p"}}
    compare(operator, api, 429, "POST", f"{PODS}/p/eviction", {"apiVersion": "policy/v1", "kind": "Eviction", **named})
    compare(operator, api, 409, "POST", f"{PODS}/p/binding", {**named, "target": {"name": kube.nodes[0]}})

    limited = lab.controller(["sleep", "600"], kube, name="limited", service_account="default", allow_idle=True)
    client = HandClient(limited.kubeconfig)
    compare(limited, client, 403, "GET", f"{PODS}/p")
    client.close()


def test_failures_of_the_server(kube, operator, api):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        hook = {
            "name": "mute.unkind.test",
            "clientConfig": {"url": f"https://127.0.0.1:{mute.getsockname()[1]}"},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
            "timeoutSeconds": 1,
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
        kube.create({**kind, "metadata": {"name": "mute"}, "webhooks": [hook]})
        create = ("POST", "/api/v1/namespaces/default/secrets?dryRun=All", {"metadata": {"name": "s"}})
        real = poll(lambda: (answer := api.request(*create)).status == 500 and answer, 20, lambda: "It is not called.")
    with operator.inject(faults.fail_request(500, path="dryRun")):
        cause = r"(failed calling|injected by)(\\.|[^\"])*"
        assert read(api.request(*create), cause) == read(real, cause)


def test_retry_after_is_the_servers_unless_the_test_has_its_own(operator, api):
    def answered(status, **own):
        with operator.inject(faults.fail_request(status, **own)):
            answer = api.request("GET", CONFIGMAPS)
        details = {} if isinstance(own.get("body"), str) else answer.json().get("details", {})
        return answer.headers.get_all("Retry-After"), details.get("retryAfterSeconds")

    assert answered(429) == (["1"], 1)
    assert answered(429, headers={"retry-after": 7}) == answered(503, headers={"Retry-After": 7}) == (["7"], 7)
    assert answered(429, body="Slow down.") == (["1"], None)
    assert answered(429, headers={"Retry-After": ""}) == answered(429, body={"kind": "Status"}) == (None, None)
    assert answered(500) == answered(503) == answered(504) == (None, None)

    with operator.inject(faults.lose_response(504)):
        lost = api.create("a").json()
    assert (lost["reason"], lost["details"]) == ("Timeout", {})
    assert lost["message"].startswith("Timeout: request did not complete within requested timeout")
