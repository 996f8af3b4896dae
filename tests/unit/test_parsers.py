"""Durations, quantities, selectors, JSONPath and request lines."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unkind import UsageError, faults, pod_requests, quantity
from unkind.clusters.simulated.script import behaviour
from unkind.model.calls import Call
from unkind.model.jsonpath import JsonPath
from unkind.model.objects import Selector, field_diff
from unkind.model.units import seconds

words = st.text("abc", min_size=1, max_size=2)
documents = st.recursive(
    st.integers(1, 3), lambda inner: st.dictionaries(words, inner, min_size=1) | st.lists(inner), max_leaves=8
)


@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 999))
def test_duration_is_the_sum_of_its_parts(minutes, whole, millis):
    assert seconds(f"{minutes}m{whole}s{millis}ms") == pytest.approx(minutes * 60 + whole + millis / 1000)


@pytest.mark.parametrize("bad", ["10", "", "1 s", "-1s", "1d", "s", -1, True, None, float("nan")])
def test_bad_duration(bad):
    with pytest.raises(UsageError, match="not a duration"):
        seconds(bad)


@given(st.integers(0, 10**9))
def test_quantities_are_exact(number):
    assert quantity(f"{number}m") * 1000 == quantity(f"{number}Ki") / 1024 == quantity(f"{number}e3") / 1000 == number
    assert quantity(f"{number}E") == number * 10**18


@pytest.mark.parametrize("parse", [seconds, quantity, Selector.parse, JsonPath])
@given(text=st.text(".[]()?@=!*'\"\\,: {}$-1aemsin", max_size=12))
def test_parser_accepts_or_explains(parse, text):
    try:
        assert parse(text) is not None
    except UsageError as error:
        assert "Write" in str(error)


@given(st.dictionaries(words, words), words, st.sets(words, min_size=1))
def test_selector_follows_set_membership(labels, key, values):
    listed = ", ".join(sorted(values))
    assert Selector.parse(f"{key} in ({listed})").matches(labels) == (labels.get(key) in values)
    assert Selector.parse(f"{key} notin ({listed}),{key}").matches(labels) == (labels.get(key) not in {None, *values})
    assert Selector.parse(f"{key}!={min(values)}").matches(labels) == (labels.get(key) != min(values))
    assert Selector.parse(f"!{key}").matches(labels) == (key not in labels)


@pytest.mark.parametrize(
    ("path", "found"),
    [
        (r"{.labels.app\.kubernetes\.io/name}", ["web"]),
        ("$.labels['app.kubernetes.io/name']", ["web"]),
        ('.conditions[?(@.type=="Ready")].n', [2]),
        (".conditions[?(@.n < 2)].type", ["Up"]),
        (".conditions[-1].n", [2]),
        (".conditions[0:1].n", [1]),
        (".conditions[*].n", [1, 2]),
        ("..n", [1, 2]),
        (".conditions[5].n", []),
    ],
)
def test_jsonpath(path, found):
    document = {
        "labels": {"app.kubernetes.io/name": "web"},
        "conditions": [{"type": "Up", "n": 1}, {"type": "Ready", "n": 2}],
    }
    assert JsonPath(path).find(document) == found


@given(st.dictionaries(words, documents), st.dictionaries(words, documents))
def test_each_path_of_a_diff_leads_to_its_values(old, new):
    differences = list(field_diff(old, new))
    assert bool(differences) == (old != new)
    for path, before, after in differences:
        assert (JsonPath(path).find(old) or [None], JsonPath(path).find(new) or [None]) == ([before], [after])


@pytest.mark.parametrize(
    ("method", "target", "meaning"),
    [
        ("GET", "/api/v1/pods?watch=true", ("watch", "pods", "", "", "")),
        ("GET", "/api/v1/watch/namespaces/n/pods/p", ("watch", "pods", "n", "p", "")),
        (
            "GET",
            "/api/v1/namespaces/n/pods?fieldSelector=metadata.name%3Dp&watch=False",
            ("list", "pods", "n", "p", ""),
        ),
        ("PUT", "/api/v1/namespaces/n/finalize", ("update", "namespaces", "", "n", "finalize")),
        ("PATCH", "/apis/batch/v1/namespaces/n/jobs/j/status", ("patch", "jobs.batch", "n", "j", "status")),
        ("DELETE", "/apis/batch/v1/namespaces/n/jobs", ("deletecollection", "jobs.batch", "n", "", "")),
        ("GET", "/apis/batch/v1", ("get", "", "", "", "")),
    ],
)
def test_request_line(method, target, meaning):
    call = Call.parse(method, target)
    assert (call.verb, call.resource, call.namespace, call.name, call.subresource) == meaning


def test_pod_requests_count_sidecars_init_containers_and_overhead():
    def container(cpu, **more):
        return {"resources": {"requests": {"cpu": cpu}}, **more}

    inits = [container("1", restartPolicy="Always"), container("3"), container("2", restartPolicy="Always")]
    spec = {"initContainers": inits, "containers": [container("500m")], "overhead": {"cpu": "100m"}}
    assert pod_requests({"spec": spec}) == {"cpu": Fraction("4.1")}
    assert pod_requests({"spec": {**spec, "containers": [container("2")]}}) == {"cpu": Fraction("5.1")}
    assert pod_requests({"spec": {**spec, **container("9")}}) == {"cpu": Fraction("9.1")}


@pytest.mark.parametrize(
    ("command", "length", "code"),
    [
        (["/bin/sleep", "2m"], 120, 0),
        (["sh", "-c", "echo hi; sleep 1 && exit 3"], 1, 3),
        (["sh", "-c", "false && sleep 9 || exit 4"], 0, 4),
        (["sh", "-c", "while true; do sleep 1; done"], float("inf"), 0),
        (["backup"], 1, 0),
    ],
)
def test_container_command(command, length, code):
    known = behaviour({"command": command}, is_task=True, annotations={})
    assert (known.seconds, known.exit_code) == (length, code)


@pytest.mark.parametrize(
    ("make", "cure"),
    [
        (lambda: faults.hold_request(verb="POST"), "Did you mean 'create'"),
        (lambda: faults.hold_request(resouce="pods"), "Did you mean 'resource'"),
        (lambda: faults.hold_request(nth=0), "from 1 up"),
        (lambda: faults.hold_request(body="("), "regular expression"),
        (lambda: faults.hold_watch(verb="patch"), "use 'when'"),
        (lambda: faults.stall(resource="pods"), "cannot match"),
        (lambda: faults.fail_request(200), "400 to 599"),
    ],
)
def test_bad_fault(make, cure):
    with pytest.raises(UsageError, match=cure):
        make()
