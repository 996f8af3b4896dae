"""The recorder through shared names, several versions, upgrades, and a conversion webhook that is down."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import crd

from unkind import ApiError, Inconclusive, SavedRun, UsageError
from unkind.lab.lab import play
from unkind.model.events import Change, Recording
from unkind.run.run import Run
from unkind.system.certificates import Authority

GROUP = "test.unkind.dev"
CRD = f"crd/widgets.{GROUP}"


def versioned(*served, stored=None, retired=(), **spec):
    definition = crd()
    [template] = definition["spec"]["versions"]
    definition["spec"] |= spec
    definition["spec"]["versions"] = [
        {**template, "name": name, "served": name in served, "storage": name == (stored or served[0])}
        for name in (*served, *retired)
    ]
    return definition


def thing(name, version="v1", kind="Widget", group=GROUP, **spec):
    return {"apiVersion": f"{group}/{version}", "kind": kind, "metadata": {"name": name}, "spec": spec}


def actions(kube, what):
    return [(change.action, change.name) for change in kube.changes(what) if not change.echo or not change.listed]


@pytest.fixture
def outcome_of(lab, tmp_path):
    return lambda body: play(Run(lab._run.shared, "inner", tmp_path / "run", ""), lambda inner: body(inner.cluster()))


class Converter(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        objects = [{**obj, "apiVersion": request["desiredAPIVersion"]} for obj in request["objects"]]
        review["response"] = {"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": objects}
        self.send_response(200 if self.server.is_up else 503)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def webhook(tmp_path):
    authority = Authority()
    with ThreadingHTTPServer(("127.0.0.1", 0), Converter) as server:
        server.socket = authority.server("127.0.0.1").server_context(tmp_path).wrap_socket(server.socket, True)
        address = f"https://127.0.0.1:{server.server_port}"
        config = {"url": address, "caBundle": base64.b64encode(authority.certificate).decode()}
        conversion = {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": config}}
        server.is_up, server.crd = False, versioned("v1", "v2", conversion=conversion)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.is_up = True  # the reset may need it
        server.shutdown()


def test_a_shared_name_means_to_a_check_what_it_means_to_get(lab, kube, operator, api):
    kube.apply(crd("Lease", "a.test"), crd("Gear", "z.test"))
    kube.apply(thing("custom", kind="Lease", group="a.test"), thing("z", kind="Gear", group="z.test"))
    assert kube.eventually("leases", count=0, allow_empty=True) == kube.list("leases")
    assert kube.eventually("gears", count=1) == kube.list("gears")
    kube.apply(crd("Gear", "b.test"))
    kube.apply(thing("b", kind="Gear", group="b.test"))
    assert kube.eventually("gea/b") == kube.get("gea/b")
    kube.eventually("gears.z.test/z")
    assert api.request("GET", "/apis/a.test/v1/leases").status == 200
    operator.wait_for_request(resource="leases.a.test")
    assert "leases" not in kube._recorded.plane.discovery.spellings_of("leases.a.test")
    saved = SavedRun(lab.out)
    assert ([change.name for change in saved.changes("gears")], saved.changes("leases")) == (["b"], [])


def test_checks_go_on_through_an_upgrade(lab, kube):
    kube.always("early", f"widgets.v1beta1.{GROUP}", ".apiVersion", equals=f"{GROUP}/v1beta1")
    kube.apply(versioned("v1alpha1"), thing("old", "v1alpha1", size=1))
    kube.always("small", "widgets", ".spec.size", equals=1)
    assert actions(kube, f"widgets.v1alpha1.{GROUP}") == [("ADDED", "old")]
    kube.apply(versioned("v1alpha1", "v1beta1", "v1"))
    assert kube.eventually("widget/old") == kube.get("widget/old")
    for version in ("v1alpha1", "v1beta1", "v1"):
        assert kube.eventually(f"widgets.{version}.{GROUP}/old")["apiVersion"] == f"{GROUP}/{version}"
    kube.apply(versioned("v1beta1", stored="v1alpha1", retired=["v1alpha1", "v1"]))
    with lab.expect_violation("small"):
        kube.apply(thing("new", "v1beta1", size=2))
        kube.delete("widget/new")
        kube.eventually("widget/new", exists=False)
    assert kube.eventually("widget/old")["apiVersion"] == f"{GROUP}/v1beta1"
    counted = [(c.action, c.name) for c in lab._run.history.of(Change) if c.resource.startswith("widgets.")]
    assert counted == actions(kube, "widgets") == [("ADDED", "old"), ("ADDED", "new"), ("DELETED", "new")]
    kube._recorded.drain()
    with pytest.raises(Inconclusive, match="never recorded"):
        SavedRun(lab.out).always("retired", f"widgets.v1alpha1.{GROUP}", ".spec.size", equals=1)


def test_a_crd_that_is_made_again_is_followed(kube):
    kube.apply(versioned("v1"), thing("first"))
    kube.delete(CRD)
    kube.eventually(CRD, exists=False)
    kube.eventually("widget/first", exists=False)
    kube.apply(versioned("v2"), thing("second", "v2"))
    assert actions(kube, "widgets") == [("ADDED", "first"), ("DELETED", "first"), ("ADDED", "second")]


@pytest.mark.parametrize(
    ("what", "served", "retired"), [("widgets", [], ["v1"]), (f"widgets.v1.{GROUP}", ["v2"], ["v1"])]
)
def test_what_is_served_no_longer_is_a_gap_and_no_deletion(outcome_of, tmp_path, what, served, retired):
    def retire(kube):
        kube.apply(versioned("v1"), thing("kept"))
        kube.always("kept", what, count=1)
        kube.eventually(what, count=1)
        kube.apply(versioned(*served, stored="v1", retired=retired))

    outcome = outcome_of(retire)
    assert (outcome.verdict, "has a gap" in outcome.message) == ("inconclusive", True), outcome.message
    assert [change.action for change in SavedRun(tmp_path / "run").changes("widgets") if not change.echo] == ["ADDED"]


def test_a_new_custom_resource_is_watched_before_its_first_write_returns(kube):
    kube.apply(versioned("v1"), thing("first"))
    assert kube._recorded.recorder._streams[f"widgets.{GROUP}"]._is_watching


def test_a_wait_that_runs_out_in_a_gap_blames_nobody(outcome_of):
    def wait_in_vain(kube):
        kube.apply(versioned("v1"), thing("kept"))
        kube.eventually("widgets", count=1)
        kube.apply(versioned(stored="v1", retired=["v1"]))
        kube.eventually("widgets", count=0, within="2s")

    outcome = outcome_of(wait_in_vain)
    assert (outcome.verdict, "has a gap" in outcome.message) == ("inconclusive", True), outcome.message


def test_a_resource_stays_recorded_while_conversion_is_down(lab, webhook, kube, api):
    kube.apply(webhook.crd)
    kube.create(thing("w", size=1))
    assert api.request("GET", f"/apis/{GROUP}/v1/namespaces/default/widgets/w").status == 200
    assert kube.eventually("widget/w", ".spec.size", equals=1) == kube.get("widget/w")
    with pytest.raises(UsageError, match="conversion webhook"):
        kube.consistently(f"widgets.v2.{GROUP}", count=0, for_="10ms")
    with pytest.raises(ApiError, match="conversion webhook"):
        kube.get(f"widgets.v2.{GROUP}/w")
    webhook.is_up = True
    for spelling in ("widget", f"widgets.v2.{GROUP}"):
        assert kube.eventually(f"{spelling}/w")["apiVersion"] == f"{GROUP}/v2"
    webhook.is_up = False
    kube.delete("widget/w")
    kube.create(thing("brief"))
    kube.delete("widget/brief")
    assert actions(kube, "widgets") == [("ADDED", "w"), ("DELETED", "w"), ("ADDED", "brief"), ("DELETED", "brief")]
    assert {r.instead_of for r in lab._run.history.of(Recording) if r.resource == f"widgets.{GROUP}"} == {"", "v2"}


def test_a_check_of_a_version_that_cannot_be_read_does_not_pass(outcome_of, webhook):
    def write_unseen(kube):
        kube.apply(webhook.crd)
        kube.always("none", f"widgets.v2.{GROUP}", count=0)
        kube.create(thing("w"))
        kube.delete("widget/w")

    assert outcome_of(write_unseen).verdict == "inconclusive"
