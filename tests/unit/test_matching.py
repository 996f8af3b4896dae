"""The rules that match and count requests, with no cluster."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import unkind
from unkind import UsageError, faults
from unkind.faults.counting import Occurrences
from unkind.faults.fault import KINDS, Armed, fault_of
from unkind.faults.proxied import Rule
from unkind.faults.target import Sort, Target
from unkind.model.calls import VERBS, Call, Match, RecordedMatch
from unkind.proxy.hooks import Stage, claimants

PODS = "/api/v1/namespaces/default/pods"
SPELLINGS = frozenset(["pods", "pod", "po"])
counts = st.fixed_dictionaries({}, optional={"nth": st.integers(1, 4), "times": st.integers(1, 3)})


def call(method, path=PODS, content=None):
    parsed = Call.parse(method, path)
    parsed.read(content)
    return parsed


def answers(injected, requests):
    """The status that each request gets from the faults, or None where it passes."""
    hooks = []
    for number, fault in enumerate(injected):
        target = Target("it", Sort.CONTROLLER, None, route=SimpleNamespace(hooks=hooks))
        hooks.append(Rule(fault, Armed(str(number), target, lambda _: None, Occurrences(fault.match), None, None)))
    found = []
    for request in requests:
        flow = SimpleNamespace(call=request, spellings=SPELLINGS, event=SimpleNamespace(faults=[]))
        replies = (finished(hook.act(flow)) for hook in claimants(hooks, Stage.BEFORE, flow))
        found.append(next((reply.status for reply in replies if reply), None))
    return found


def finished(coroutine):
    with pytest.raises(StopIteration) as end:
        coroutine.send(None)
    return end.value.value


@given(counts)
def test_a_fault_strikes_from_the_nth_match_on_so_many_times(count):
    first = count.get("nth", 1)
    length = count.get("times", 1 if "nth" in count else 99)
    expected = [500 if first <= number < first + length else None for number in range(1, 9)]
    assert answers([faults.fail_request(**count)], [call("POST")] * 8) == expected


@given(counts, st.lists(st.booleans(), max_size=10))
def test_requests_that_do_not_match_are_not_counted(count, is_noise):
    noise = [call("GET"), call("POST", f"{PODS}?dryRun=All")]
    requests = [noise[number % 2] if each else call("POST") for number, each in enumerate(is_noise)]
    fault = faults.fail_request(verb="create", **count)
    struck = answers([fault], requests)
    assert not any(status for status, each in zip(struck, is_noise, strict=True) if each)
    real = [status for status, each in zip(struck, is_noise, strict=True) if not each]
    assert real == answers([fault], [call("POST")] * len(real))


@given(st.lists(st.integers(1, 6), unique=True, min_size=1), st.booleans(), st.randoms())
def test_each_nth_is_struck_in_any_order_of_injection(nths, with_blanket, random):
    injected = [faults.fail_request(500 + nth, nth=nth) for nth in nths] + [faults.fail_request(429)] * with_blanket
    random.shuffle(injected)
    otherwise = 429 if with_blanket else None
    assert answers(injected, [call("POST")] * 6) == [500 + n if n in nths else otherwise for n in range(1, 7)]


def test_two_faults_that_strike_once_take_turns():
    injected = [faults.fail_request(501, times=1), faults.fail_request(502, times=1)]
    assert answers(injected, [call("POST")] * 3) == [501, 502, None]


TERMS = {
    "verb": st.sampled_from(VERBS),
    "resource": st.sampled_from(["po", "jobs"]),
    "namespace": st.sampled_from(["default", "other"]),
    "name": st.sampled_from(["a", "b"]),
    "selector": st.sampled_from(["app=web", "!app"]),
    "body": st.sampled_from(['"app": "web"', '"app":"web"', "nothing"]),
}
CALLS = [
    call("POST", PODS, {"metadata": {"name": "a", "labels": {"app": "web"}}}),
    call("DELETE", f"{PODS}/b"),
    call("GET", f"{PODS}?watch=true&labelSelector=app%3Dweb"),
    call("GET", "/api/v1/pods?fieldSelector=metadata.name%3Da"),
]


@given(st.fixed_dictionaries({}, optional=TERMS), st.sampled_from(CALLS))
def test_a_match_selects_what_each_of_its_terms_selects(terms, request):
    each = all(Match.of({key: value}).selects_request(request, SPELLINGS) for key, value in terms.items())
    assert Match.of(terms).selects_request(request, SPELLINGS) == each


@pytest.mark.parametrize(
    ("terms", "selected"),
    [
        ({"verb": ["create", "watch"]}, [0, 2]),
        ({"name": "a"}, [0, 3]),
        ({"namespace": "default"}, [0, 1, 2]),
        ({"selector": "app=web"}, [0, 2]),
        ({"body": '"app": "web"'}, [0]),
        ({"body": '"app":"web"'}, [0]),
        ({"path": "app=web"}, [2]),
        ({"resource": "pods/status"}, []),
    ],
)
def test_each_term(terms, selected):
    assert [n for n, request in enumerate(CALLS) if Match.of(terms).selects_request(request, SPELLINGS)] == selected


def one_of_each():
    needed = {"latency": ["1s"], "bandwidth": [5], "delay_request": [0.25], "delay_watch": ["1m"]}
    needed["late_write"] = ["3s"]
    return [getattr(faults, name)(*needed.get(name, []), when={"verb": "get"}, for_="2s") for name in faults.__all__]


def test_each_kind_has_its_function_and_reads_back_from_yaml():
    assert sorted(fault.kind for fault in one_of_each()) == sorted(KINDS)
    assert [fault_of(fault.document()) for fault in one_of_each()] == one_of_each()


def test_a_fault_is_refused_where_it_cannot_act():
    with pytest.raises(UsageError, match="op/webhook takes only TCP faults"):
        faults.hold_watch().verify_aim(Sort.WEBHOOK, "op/webhook")
    with pytest.raises(UsageError, match=r"never asked about a patch.* comes as an update"):
        faults.hold_request(verb="patch").verify_aim(Sort.WEBHOOK, "op/webhook")
    faults.hold_request(verb=["patch", "update"]).verify_aim(Sort.WEBHOOK, "op/webhook")


def test_no_fault_is_named_outside_its_package():
    hyphenated = re.compile("|".join(f'"{kind}"' for kind in KINDS if "-" in kind))
    sources = (path for path in Path(unkind.__file__).parent.rglob("*.py") if path.parent.name != "faults")
    assert [path.name for path in sources if hyphenated.search(path.read_text())] == []


@pytest.mark.parametrize("status", ["429", True, 42, 600, [], [429, "x"], 4.0])
def test_a_status_is_an_http_code(status):
    with pytest.raises(UsageError, match="'status' is an HTTP code"):
        RecordedMatch.of({"status": status})


def test_a_fault_cannot_match_on_a_status():
    for make in (
        lambda: faults.hold_request(status=429),
        lambda: faults.kill(when={"status": 429}),
        lambda: fault_of({"fault": "fail-request", "match": {"status": 429}}),
    ):
        with pytest.raises(UsageError, match="before they are answered"):
            make()
