"""Lists that are stale or whose pages expire, seen from the client's side."""

import json
import re

from support import CONFIGMAPS, END, configmap, crd

from unkind import faults

STREAMING = "watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&resourceVersion=0"
OURS = f"{CONFIGMAPS}?labelSelector=ours"


def fill(kube, names):
    kube.apply(*(configmap(name, {"ours": "yes"}) for name in names))


def page(api, token="", query=""):
    """Its status, its names and its continue token."""
    answer = api.request("GET", f"{OURS}&limit=1&continue={token}{query}")
    names = [item["metadata"]["name"] for item in answer.json().get("items", [])]
    return answer.status, names, answer.json()["metadata"].get("continue")


def accepting(form):
    return {"Accept": f"application/json;as={form};g=meta.k8s.io;v=v1" if form else "application/json"}


def test_expired_token_stays_expired_and_both_ways_on_work(kube, operator, api):
    fill(kube, "abc")
    with operator.inject(faults.expire_list(resource="configmaps")) as expiry:
        token = page(api)[2]
        assert page(api, "nonsense")[0] == 400
        assert expiry.fired == 0
        status, _, offered = page(api, token)
        assert status == 410
        assert page(api, page(api)[2])[:2] == (200, ["b"])  # begun again, with no write by anyone in between
    assert page(api, token) == (410, [], offered)

    fill(kube, ["aa"])
    with operator.inject(faults.expire_list()):
        status, names, following = page(api, offered)
        assert (status, names) == (200, ["aa"])
        assert page(api, following)[0] == 410


def test_expired_watch_ages_the_tokens_of_its_resource(kube, operator, api):
    fill(kube, "ab")
    namespaces = api.request("GET", "/api/v1/namespaces?limit=1").json()["metadata"]["continue"]
    for fault in (faults.expire_watch(resource="configmaps"), faults.hold_watch(resource="configmaps", expire=True)):
        token, watch = page(api)[2], api.watch()
        with operator.inject(fault) as injection:
            kube.patch("configmap/a", {"data": {"fault": fault.kind}})
            injection.wait()
        assert [watch.next(), watch.next()] == [("ERROR", 410), END]
        status, _, offered = page(api, token)
        assert status == 410
        assert page(api, offered)[:2] == page(api, page(api)[2])[:2] == (200, ["b"])
    assert api.request("GET", f"/api/v1/namespaces?limit=1&continue={namespaces}").status == 200

    kube.apply(crd())  # the cache of a new resource has no past
    paths = ("/apis/test.unkind.dev/v1/widgets", CONFIGMAPS)
    real, ours = (api.watch("resourceVersion=1", path).events.get(timeout=20) for path in paths)
    assert re.sub(r"\(\d+\)", "", str(ours)) == re.sub(r"\(\d+\)", "", str(real))


def test_stale_list_in_each_form_is_what_the_server_said_then(kube, operator, api):
    def ageless(value):
        """A table shows each object's age, and a list the revision at which it was asked."""
        text = re.sub(r'"\d+s"', '"age"', json.dumps(value))
        return json.loads(re.sub(r'"resourceVersion": "\d+"', '"resourceVersion": "*"', text))

    def streamed(form, query, count):
        answer = api.request("GET", f"{OURS}&{STREAMING}{query}", headers=accepting(form), preload_content=False)
        return [json.loads(line) for _, line in zip(range(count), answer, strict=False)]

    def seen():
        lists = [
            api.request("GET", f"{OURS}&resourceVersion=0", headers=accepting(form)).json()
            for form in (None, "PartialObjectMetadataList", "Table")
        ]
        forms = [(None, ""), ("PartialObjectMetadata", ""), ("Table", ""), ("Table", "&includeObject=None")]
        return ageless([lists, [streamed(form, f"{more}&allowWatchBookmarks=1", 3) for form, more in forms]])

    fill(kube, "ab")
    assert api.request("GET", OURS).status == 200  # the cache has caught up
    then = seen()
    with operator.inject(faults.stale_list(resource="configmaps")):
        fill(kube, "c")
        assert api.request("GET", OURS).status == 200
        assert seen() == then
        events = streamed("PartialObjectMetadata", "&allowWatchBookmarks=1", 4)
        assert [event["type"] for event in streamed(None, "", 3)] == ["ADDED"] * 3  # it asked for no bookmark
    end, new = (event["object"]["metadata"] for event in events[2:])
    assert (new["name"], events[3]["object"]["kind"]) == ("c", "PartialObjectMetadata")
    assert int(end["resourceVersion"]) < int(new["resourceVersion"])


def test_refused_streaming_list_leaves_the_fault_to_the_plain_list(kube, operator, api):
    """A server without streaming lists refuses them in the same place, and with the same 422, as it does this one."""
    path = f"{OURS}&{STREAMING.replace('NotOlderThan', '')}"
    refusal = api.request("GET", path).json()
    with operator.inject(faults.stale_list(times=1)) as stale:
        fill(kube, "a")
        assert (api.request("GET", path).json(), refusal["code"], stale.fired) == (refusal, 422, 0)
        assert api.request("GET", f"{OURS}&resourceVersion=0").json()["items"] == []


def test_every_spelling_of_a_watch_takes_faults(kube, operator, api):
    since = f"resourceVersion={api.revision()}"
    spellings = ["watch", "watch=", "watch=no", "watch=1&watch=0", "watch=False", "watch=0&watch=1"]
    with operator.inject(faults.expire_watch(times=4)):
        for spelling in spellings:
            first = json.loads(next(iter(api.request("GET", f"{CONFIGMAPS}?{spelling}&{since}").data.splitlines())))
            assert ("type" in first) == (spelling in spellings[:4])
    assert [request.verb for request in operator.requests(path="watch")] == ["watch"] * 4 + ["list"] * 2


def test_watch_fault_finds_the_object_in_a_table(kube, operator, api):
    path = f"{OURS}&{STREAMING}&allowWatchBookmarks=1"
    lines = iter(api.request("GET", path, headers=accepting("Table"), preload_content=False))
    assert json.loads(next(lines))["type"] == "BOOKMARK"
    with operator.inject(faults.hold_watch(name="a")) as hold:
        fill(kube, "a")
        hold.wait()
    assert json.loads(next(lines))["object"]["rows"][0]["cells"][0] == "a"
