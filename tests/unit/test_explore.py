"""Baselines, plans and symptoms, on made-up observations, and trials judged from saved histories."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unkind import Inconclusive, faults
from unkind.cli import main
from unkind.explore import strategies, trial
from unkind.explore.baseline import Baseline, Observation
from unkind.explore.plans import Plan
from unkind.explore.state import Place, end_state
from unkind.explore.subject import Subject
from unkind.explore.symptoms import symptoms
from unkind.explore.traffic import Shown, Source, Write
from unkind.model.events import Change, CheckEvent, FaultEvent, ProcessEvent, Request, Step
from unkind.model.history import History
from unkind.scenario.scenario import Scenario
from unkind.system.journal import Journal, read_history

PODS = "main pods default"
SCENARIO = "apiVersion: unkind/v1\nkind: Scenario\ncontrollers: {op: {command: [sleep, 9]}}\nsteps:\n  - start: op\n"


def pods(created=None, terminating=(), **objects):
    return {PODS: Place(0, len(objects) if created is None else created, 0, objects, list(terminating))}


def observed(state, writes=()):
    return Observation(list(writes), [Shown("op", "pods", 1, True)], [Source("op", "pods", "", True)], state, 0)


def found(baseline, state):
    return symptoms(baseline, state, 0)


@given(st.lists(st.sampled_from(["Running", "Pending"]), min_size=1, max_size=5), st.randoms())
def test_objects_may_swap_roles_but_not_change_them(phases, random):
    def state(values):
        return pods(**{f"pod-{n}": {".phase": value, ".address": random.random()} for n, value in enumerate(values)})

    baseline = Baseline.of([observed(state(phases)), observed(state(phases))], ["address"])
    assert found(baseline, state(random.sample(phases, len(phases)))) == []
    [symptom] = found(baseline, state(["Failed", *phases[1:]]))
    assert (symptom.step["eventually"]["object"], symptom.step["eventually"]["equals"]) == ("pods/pod-0", phases[0])


def test_what_varies_by_itself_is_masked_and_said():
    baseline = Baseline.of([observed(pods(**{name: {".id": name, ".size": 1}})) for name in "ab"], [])
    assert baseline.describe_masks() == ["pods: .id", "pods: generated names"]
    assert found(baseline, pods(c={".id": "c", ".size": 1})) == []
    assert [symptom.name for symptom in found(baseline, pods(c={".size": 2}))] == ["wrong .size of pods"]
    with pytest.raises(Inconclusive, match="unstable"):
        Baseline.of([observed(pods(a={})), observed(pods(a={}, b={}))], [])


@pytest.mark.parametrize(
    ("state", "name"),
    [
        ({}, "missing pods"),
        (pods(1, a={}, b={}), "orphaned or extra pods"),
        (pods(1, ["b"], a={}, b={}), "stuck finalizer on pods"),
        (pods(2, a={}), "too many pods created"),
    ],
)
def test_each_symptom_and_plan_makes_a_valid_scenario(tmp_path, state, name):
    writes = [Write("op", "create", "pods", "", 1), Write("op", "patch", "pods", "status", 1)]
    baseline = Baseline.of([observed(pods(a={}), writes)], [])
    [symptom] = found(baseline, state)
    assert symptom.name == name
    (tmp_path / "it.yaml").write_text(SCENARIO)
    subject = Subject.named(str(tmp_path / "it.yaml"))
    for plan in strategies.plans(baseline).values():
        document = subject.with_faults(plan, *(each.step for each in symptoms(baseline, state, 99)))
        assert Scenario(tmp_path / "it.yaml", document).name == "it.yaml"


@given(st.integers(1, 6), st.integers(1, 5))
def test_shards_divide_the_plans_and_unstable_writes_get_none(count, shards):
    writes = [Write("op", "create", "pods", "", nth) for nth in range(1, count + 1)]
    sometimes = Write("op", "delete", "pods", "", 1)
    every = strategies.plans(Baseline.of([observed({}, [*writes, sometimes]), observed({}, writes)], []))
    parts = [name for index in range(1, shards + 1) for name, plan in every.items() if plan.in_shard(index, shards)]
    assert sorted(parts) == sorted(every)
    described = [plan.describe() for plan in every.values()]
    assert not any("delete" in each or "409" in each for each in described)
    assert described[0].startswith("op: crash-after on verb=create")


def test_a_plan_says_no_more_than_it_must_and_names_each_fault():
    plan = Plan(("op", faults.crash_after(nth=2)), ("op", faults.crash_after(times=2)))
    assert plan.steps == [
        {"name": "crash-after", "fault": "crash-after", "target": "op", "match": {"nth": 2}},
        {"name": "crash-after-2", "fault": "crash-after", "target": "op", "match": {"times": 2}},
    ]


@pytest.mark.parametrize(
    ("extra", "options", "advice"),
    [
        ("  - inject: {fault: kill, target: op}\n", [], "it.yaml:6: explore brings its own faults"),
        ("", ["--shard=5/4"], "as in 1/4"),
        ("", ["--budget=30"], "not a duration"),
        ("", ["--jobs=0"], "from 1 up"),
    ],
)
def test_bad_input(tmp_path, capsys, extra, options, advice):
    (tmp_path / "it.yaml").write_text(SCENARIO + extra)
    assert main(["explore", str(tmp_path / "it.yaml"), "--backend=local", *options]) == 2
    assert advice in capsys.readouterr().err


def test_what_the_harness_itself_writes_is_no_part_of_the_end_state():
    history = History()
    objects = {
        "runtimeclasses.node.k8s.io": {"metadata": {"name": "unkind-x7k2p"}},
        "hooks": {"metadata": {"name": "h"}, "webhooks": [{"name": "w", "clientConfig": {"caBundle": "ours"}}]},
        "pods": {"metadata": {"name": "p"}, "node": "unkind-0123abcd-worker", "ip": "10.244.0.7", "phase": "Running"},
    }
    for resource, obj in objects.items():
        where = {"cluster": "main", "resource": resource, "namespace": "", "name": obj["metadata"]["name"]}
        history.add(Change(**where, action="ADDED", uid=resource, revision=1, load=lambda seq, obj=obj: obj))
    state = end_state(history)
    assert [place.objects for place in state.values()] == [
        {"h": {".webhooks[0].name": "w"}},
        {"p": {".phase": "Running"}},
    ]


def created(name, cluster="main", password="czNjcjN0LXZhbHVl"):
    where = {"cluster": cluster, "resource": "secrets", "namespace": "default", "name": name}
    secret = {"kind": "Secret", "metadata": {"name": name}, "data": {"password": password}}
    request = {"controller": "op", "started": 0, "verb": "create", "subresource": "", "path": "/", "status": 201}
    return [
        (Request(**where, **request, upstream_status=201), secret),
        (Change(**where, action="ADDED", uid=name, revision=1), secret),
    ]


def fault(name, *states):
    return [(FaultEvent(name=name, state=state, target="op", detail=""), None) for state in ("injected", *states)]


def marks(*names):
    return [(Step(text="", mark=name), None) for name in names]


def polls(count):
    where = {"controller": "op", "cluster": "main", "resource": "pods", "subresource": "", "namespace": "", "name": ""}
    return [(Request(**where, started=1e6, verb="get", path="/", status=200), None) for _ in range(count)]


def saved(path, events):
    journal = Journal(path, {})
    for event, payload in [(ProcessEvent(controller="op", state="started", cluster="main"), None), *events]:
        journal.add(event, payload)
    journal.close()
    return read_history(path)


def test_writes_are_aimed_at_the_way_that_they_took(tmp_path):
    events = [*created("a"), *created("b", "edge"), *marks("rest", "end"), *created("tidying")]
    assert trial.observe(saved(tmp_path / "run", events)).writes == [
        Write("op", "create", "secrets", "", 1),
        Write("op/edge", "create", "secrets", "", 1),
    ]


FIRED, RESTED = fault("f", "fired"), marks("rest", "end")
VIOLATED = [(CheckEvent(name="one-job", verdict="fail"), None)]


@pytest.mark.parametrize(
    ("events", "planned", "expected"),
    [
        ([*FIRED, *RESTED, *marks("pass")], 1, ("pass", True, None)),
        ([*FIRED, *RESTED, *marks("pass"), *created("tidying"), *VIOLATED], 1, ("pass", True, None)),
        ([*FIRED, *created("b"), *RESTED, *marks("pass")], 1, ("fail", True, "orphaned or extra secrets")),
        ([*FIRED, *polls(20), *RESTED, *marks("pass")], 1, ("fail", True, "hot loop")),
        ([*FIRED, *marks("rest"), *polls(20), *marks("end", "pass")], 1, ("pass", True, None)),
        ([*FIRED, *created("b"), *VIOLATED, *marks("fail")], 1, ("fail", True, "one-job")),
        ([*FIRED, *marks("fail"), *VIOLATED], 1, ("fail", True, "an assertion")),
        ([*FIRED, *marks("fail")], 2, ("fail", False, "an assertion")),
        ([*FIRED, *fault("g"), *marks("fail")], 2, ("fail", True, "an assertion")),
        ([*FIRED, *fault("g"), *RESTED, *marks("inconclusive")], 2, ("inconclusive", False, None)),
        ([*FIRED, *RESTED], 1, ("error", False, None)),
    ],
)
def test_a_trial_is_judged_from_its_saved_history(tmp_path, events, planned, expected):
    baseline = Baseline.of([trial.observe(saved(tmp_path / "baseline", [*created("a"), *RESTED]))], [])
    history = saved(tmp_path / "trial", [*created("a", password="YW5vdGhlci12YWx1ZQ=="), *events])
    result = trial.judge(history, planned, baseline)
    assert (result.verdict, result.fired, result.symptom and result.symptom.name) == expected
