"""Injected answers and continue tokens, on any input."""

import base64
import json

from hypothesis import given
from hypothesis import strategies as st

from unkind.model.calls import Call
from unkind.proxy import answers, paging
from unkind.proxy.hooks import Reply

KEYS = ["apiVersion", "kind", "metadata", "name", "generateName", "resourceVersion", "uid", "preconditions", "target"]
BODIES = st.recursive(
    st.none() | st.integers(0, 99) | st.text(max_size=3),
    lambda inner: st.dictionaries(st.sampled_from(KEYS), inner) | st.lists(inner, max_size=1),
    max_leaves=8,
)
PODS = "/api/v1/namespaces/n/pods"
TARGETS = ["/version", PODS, f"{PODS}?watch", f"{PODS}?continue=x", f"{PODS}/p?fieldManager=m", f"{PODS}/p/binding"]


@given(st.sampled_from(["GET", "POST", "PUT", "PATCH", "DELETE"]), st.sampled_from(TARGETS), BODIES, st.text())
def test_any_request_can_be_refused_with_any_status(method, target, body, retry_after):
    call = Call.parse(method, target)
    call.read(body)
    for code in (400, 401, 403, 404, 405, 409, 410, 413, 418, 422, 429, 500, 502, 503, 504):
        reply = Reply(code, "cause", headers={"Retry-After": retry_after})
        status = json.loads(answers.written(reply, call, "Pod", "user")[1])
        assert (status["kind"], status["code"]) == ("Status", code)
        assert status["message"]


@given(st.integers(1, 2**62), st.text(min_size=1))
def test_the_offered_token_keeps_the_place_and_drops_the_revision(revision, start):
    fields = {"v": "meta.k8s.io/v1", "rv": revision, "start": start}
    token = base64.urlsafe_b64encode(json.dumps(fields).encode()).decode().rstrip("=")
    assert paging.revision_in(token) == revision
    assert json.loads(base64.urlsafe_b64decode(paging.at_latest(token) + "==")) == fields | {"rv": -1}


@given(st.text() | BODIES.map(lambda body: base64.urlsafe_b64encode(json.dumps(body).encode()).decode()))
def test_another_servers_token_is_opaque(token):
    assert (paging.revision_in(token), paging.at_latest(token)) == (None, None)
