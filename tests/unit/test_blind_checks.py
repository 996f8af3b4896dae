"""A check that cannot fail is refused, and its sound neighbours are not."""

import functools
import json
import unittest

import pytest
from hypothesis import given
from hypothesis import strategies as st
from judging import change, check, history_of, recording, verdict

from unkind import UsageError, quantity
from unkind.checks.schema import Schema
from unkind.model.events import Change
from unkind.model.jsonpath import JsonPath

CRDS = "customresourcedefinitions.apiextensions.k8s.io"
TEXT = {"type": "string"}


def result_of(*args, **kwargs):
    judge = check(*args, **kwargs)
    return judge.advance() or judge.conclude()


def one_pod(n=1):
    return history_of(recording("pods"), change("pods", "ADDED", "a", n=n, node="x", flags={"on": False}))


def assert_one(pod):
    assert pod["n"] == 1


def give_up(pod):
    if pod["n"] != 1:
        pytest.fail("not one")


def through_helper(pod):
    for each in [pod]:
        assert_one(each)


def through_unittest(pod):
    unittest.TestCase().assertEqual(pod["n"], 1)


def bare_decorator(function):
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


def apply_to(helper, pod):
    helper(pod)


class Judge:
    def __call__(self, pod):
        self.method(pod)

    def method(self, pod):
        self._inner(pod)

    def _inner(self, pod):
        assert_one(pod)


@pytest.mark.parametrize(
    "function",
    [
        assert_one,
        give_up,
        through_helper,
        through_unittest,
        bare_decorator(assert_one),
        functools.partial(apply_to, assert_one),
        Judge(),
        Judge().method,
        lambda pod: assert_one(pod),
        lambda pod: [assert_one(each) for each in [pod]],
        lambda pod: pod["node"] if pod["n"] == 1 else None,
        lambda pod: pod["n"] == 1 and pod["flags"],
        lambda pod: pod["n"] == 1 and [pod],
        lambda pod: 2 - pod["n"],
    ],
)
def test_sound_function_passes_and_fails(function):
    assert [verdict(one_pod(n), "always", "pods/a", function) for n in (1, 2)] == ["pass", "fail"]


def drops_a_comparison(pod):
    quantity(pod["n"]) == 5  # noqa: B015


def only_prints(pod):
    print(json.dumps(pod))


async def awaits(pod):
    assert_one(pod)


def yields(pod):
    yield assert_one(pod)


@pytest.mark.parametrize("mode", ["always", "eventually"])
@pytest.mark.parametrize(
    ("function", "cure"),
    [
        (drops_a_comparison, "Add 'return'"),
        (only_prints, "Add 'return'"),
        (bare_decorator(only_prints), "Add 'return'"),
        (awaits, "without async"),
        (yields, "all()"),
        (lambda pod: map(bool, [0]), "all()"),
        (lambda pod: [pod["n"] == 2], "all()"),
        (lambda pod: [pod.get("absent")], "all()"),
        (lambda pod: {"a": pod["n"] == 2}, "all()"),
        (lambda pod: (pod["n"] == 2, "why"), "Give one"),
        (lambda pod: "Unknown", "Compare it"),
        (lambda pod: pod["node"].isdigit, "Call it"),
    ],
)
def test_function_that_cannot_fail(mode, function, cure):
    result = result_of(one_pod(), mode, "pods/a", function, start=2)
    assert (result.verdict, cure in result.message) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("what", "test", "options", "cause"),
    [
        ("pods/A_b", None, {"exists": False}, "can be named"),
        ("pods", None, {"count": 0, "selector": "spec.nodeName=x"}, "is a field"),
        ("pods", None, {"count": 1, "selector": "status.phase!=Failed"}, "is a field"),
        ("pods", None, {"count": 0, "selector": "name=a,name=b"}, "two values"),
        ("pods", None, {"count": 0, "selector": "name=a-"}, "can hold"),
        ("pods", ".metadata.label", {"exists": False}, "Did you mean 'labels'"),
        ("pods", ".metadata.labels.a.b/c", {"exists": False}, r"a\.b/c"),
        ("pods", ".spec.unknowable", {"exists": False}, "no schema"),
    ],
)
def test_blind_check_is_refused_unless_it_is_meant(what, test, options, cause):
    result = result_of(one_pod(), "consistently", what, test, start=2, **options)
    assert (result.verdict, cause in result.message) == ("inconclusive", True)
    assert verdict(one_pod(), "consistently", what, test, start=2, allow_empty=True, **options) == "pass"


def test_rbac_names_are_free():
    roles = "clusterroles.rbac.authorization.k8s.io"
    assert verdict(history_of(recording(roles)), "always", f"{roles}/system:Mine", exists=False) == "pass"
    assert verdict(history_of(recording(roles)), "always", f"{roles}/system:*", exists=False) == "inconclusive"


@pytest.mark.parametrize(("what", "count"), [("pods", {"min": 0}), ("pods/a", {"max": 1}), ("pods/a", 2)])
def test_count_that_decides_nothing(what, count):
    with pytest.raises(UsageError):
        check(one_pod(), "always", what, count=count)


@pytest.mark.parametrize("test", [".n", assert_one])
def test_object_that_went_before_the_check_was_never_judged(test):
    history = one_pod()
    history.add(change("pods", "DELETED", "a", n=1))
    assert verdict(history, "always", "pods/a", test, start=3) == "inconclusive"
    assert verdict(history, "eventually", "pods", lambda pods: not pods, start=3) == "pass"


@pytest.mark.parametrize(("n", "expected"), [(1, "pass"), (2, "fail")])
def test_eventually_waits_for_its_first_object(n, expected):
    history = history_of(recording("pods"))
    judge = check(history, "eventually", "pods", lambda pods: all(pod["n"] == 1 for pod in pods))
    assert judge.advance() is None
    history.add(change("pods", "ADDED", "a", n=n))
    assert (judge.advance() or judge.conclude()).verdict == expected


def record(**fields):
    return {"type": "object", "properties": fields}


def test_path_is_held_against_the_crd_since_the_check_began():
    def crd(**fields):
        versions = [{"name": "v1", "schema": {"openAPIV3Schema": record(spec=record(**fields))}}]
        return change(CRDS, "MODIFIED", "ws.a.test", spec={"versions": versions})

    history = history_of(crd(old=TEXT), crd(now=TEXT), recording("ws.a.test"), change("ws.a.test", "ADDED", "a"))
    history.add(crd(new=TEXT))
    paths = (".spec.old", ".spec.now", ".spec.new")
    verdicts = [verdict(history, "always", "ws.a.test", path, start=4, exists=False) for path in paths]
    assert verdicts == ["inconclusive", "pass", "pass"]


WIDGET = record(
    size={"x-kubernetes-int-or-string": True},
    free={"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    inner={**record(spec=TEXT), "x-kubernetes-embedded-resource": True},
    parts={"type": "array", "items": record(name=TEXT)},
    ports={"type": "object", "additionalProperties": record(number=TEXT)},
)


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        (".size", ".size.value"),
        (".free.a[0].b", ".fre.a"),
        (".inner.metadata.labels.a", ".inner.metadata.lables"),
        ('.parts[?(@.name=="a")].name', '.parts[?(@.nmae=="a")].name'),
        (".parts[*].name", ".parts.name"),
        (".ports.*.number", ".ports[0]"),
        (".parts..name", ".parts..nmae"),
        (r".metadata.labels.app\.kubernetes\.io/name", ".metadata.labels.app.kubernetes.io/name"),
    ],
)
def test_schema_tells_paths_apart(good, bad):
    assert Schema(WIDGET).lack(JsonPath(good)) is None
    assert Schema(WIDGET).lack(JsonPath(bad))


def schema_of(value):
    if isinstance(value, dict):
        return record(**{key: schema_of(item) for key, item in value.items()})
    return {"type": "array", "items": schema_of(value[0])} if isinstance(value, list) else TEXT


documents = st.recursive(
    st.just("x"),
    lambda inner: st.lists(inner, min_size=1, max_size=1) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=6,
)


@given(documents, st.lists(st.sampled_from([".a", ".b", "[0]", "[*]", "..a", "[?(@.a)]"]), max_size=4))
def test_schema_lacks_exactly_what_its_fullest_object_does(document, steps):
    path = JsonPath(".spec" + "".join(steps))
    assert (Schema(schema_of({"spec": document})).lack(path) is None) == bool(path.find({"spec": document}))


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([1, 2, None])), min_size=1, max_size=12))
def test_judging_only_the_changed_object_agrees_with_judging_all(writes):
    history, state, has_held = history_of(recording("pods")), {}, False
    for name, n in writes:
        history.add(change("pods", "MODIFIED" if n else "DELETED", name, n=n))
        state[name] = n
        has_held |= set(state.values()) - {None} == {1}
    assert (verdict(history, "eventually", "pods", ".n", equals=1) == "pass") == has_held


def test_work_grows_with_the_changes(monkeypatch):
    history = history_of(recording("pods"), *(change("pods", "ADDED", f"p{n}", n=1) for n in range(200)))
    finds, loads, find, load = [], [], JsonPath.find, Change.object.fget
    monkeypatch.setattr(JsonPath, "find", lambda path, obj: finds.append(obj) or find(path, obj))
    monkeypatch.setattr(Change, "object", property(lambda event: loads.append(event) or load(event)))
    assert verdict(history, "always", "pods", ".n", equals=1) == "pass"
    assert len(finds) <= 201
    assert len(loads) == 200
