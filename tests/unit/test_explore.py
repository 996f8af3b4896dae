"""Baselines, plans and symptoms, on made-up observations."""

from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unkind import Inconclusive
from unkind.cli import main
from unkind.explore import plans, symptoms
from unkind.explore.baseline import Baseline
from unkind.explore.state import Place, end_state
from unkind.explore.subject import Subject
from unkind.model.events import Change
from unkind.model.history import History
from unkind.scenario.scenario import Scenario

PODS = "main pods default"
SCENARIO = "apiVersion: unkind/v1\nkind: Scenario\ncontrollers: {op: {command: [sleep, 9]}}\nsteps:\n  - start: op\n"


def pods(created=None, terminating=(), **objects):
    return {PODS: Place(0, len(objects) if created is None else created, 0, objects, list(terminating))}


def observed(state, writes=()):
    return {
        "state": {name: asdict(place) for name, place in state.items()},
        "writes": list(writes),
        "shown": [["op", "pods", 1, True]],
        "sources": [["op", "pods", "", True]],
        "idle_requests": 0,
    }


def found(baseline, state):
    return [*symptoms.end_state_symptoms(baseline, state), *symptoms.count_symptoms(baseline, state)]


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
    writes = [["op", "create", "pods", "", 1], ["op", "patch", "pods", "status", 1]]
    baseline = Baseline.of([observed(pods(a={}), writes)], [])
    [symptom] = found(baseline, state)
    assert symptom.name == name
    (tmp_path / "it.yaml").write_text(SCENARIO)
    subject = Subject.named(str(tmp_path / "it.yaml"))
    for plan in plans.plans(baseline):
        document = subject.with_faults(plan, symptom.step, symptoms.hot_loop(baseline, "1s").step)
        assert Scenario(tmp_path / "it.yaml", document).name == "it.yaml"


@given(st.integers(1, 6), st.integers(1, 5))
def test_shards_divide_the_plans_and_unstable_writes_get_none(count, shards):
    writes = [["op", "create", "pods", "", nth] for nth in range(1, count + 1)]
    sometimes = ["op", "delete", "pods", "", 1]
    every = plans.plans(Baseline.of([observed({}, [*writes, sometimes]), observed({}, writes)], []))
    parts = [plan for index in range(1, shards + 1) for plan in every if plans.in_shard(plan, index, shards)]
    assert sorted(map(plans.identity, parts)) == sorted(set(map(plans.identity, every)))
    assert not any("delete" in plans.describe(plan) or "409" in plans.describe(plan) for plan in every)
    assert plans.describe(every[0]).startswith("op: crash-after on verb=create")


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
    state = end_state(history, lambda change: change.object)
    assert [place.objects for place in state.values()] == [
        {"h": {".webhooks[0].name": "w"}},
        {"p": {".phase": "Running"}},
    ]
