"""What counts as a difference from the baseline, and what does not."""

from collections import Counter

import pytest
from exploring import baseline_of, place, pods, subject_in
from hypothesis import given
from hypothesis import strategies as st

from unkind import faults
from unkind.explore.plans import Plan, Strike
from unkind.explore.state import Place, end_state
from unkind.explore.symptoms import symptoms
from unkind.explore.trial import Result, Trial
from unkind.model.events import Change
from unkind.model.history import History
from unkind.scenario.scenario import Scenario

SLICES = "main endpointslices.discovery.k8s.io default"


def found(baseline, state):
    return [symptom.name for symptom in symptoms(baseline, state, 0)]


@given(st.lists(st.sampled_from(["Running", "Pending"]), min_size=1, max_size=5), st.randoms())
def test_objects_may_swap_roles_but_not_change_them(phases, random):
    def state(values):
        return pods(**{f"pod-{n}": {".phase": value, ".address": random.random()} for n, value in enumerate(values)})

    baseline = baseline_of(state(phases), state(phases), ignored=["address"])
    assert found(baseline, state(random.sample(phases, len(phases)))) == []
    [symptom] = symptoms(baseline, state(["Failed", *phases[1:]]), 0)
    assert (symptom.step["eventually"]["object"], symptom.step["eventually"]["equals"]) == ("pods/pod-0", phases[0])


def test_what_varies_by_itself_is_masked_and_said():
    baseline = baseline_of(*(pods(**{name: {".id": name, ".size": 1}}) for name in "ab"))
    assert baseline.describe_masks() == ["pods: .id", "pods: generated names"]
    assert found(baseline, pods(c={".id": "c", ".size": 1})) == []
    assert found(baseline, pods(c={".size": 2})) == ["wrong .size of pods"]


def test_a_number_that_varies_by_itself_is_not_compared_and_that_is_said():
    baseline = baseline_of(pods(a={}), pods(a={}, b={}))
    assert baseline.describe_masks() == ["pods: how many there are, and so their fields"]
    assert found(baseline, pods(a={}, b={}, c={})) == []


@pytest.mark.parametrize(
    ("usual", "state", "name"),
    [
        (pods(a={}), {}, "missing pods"),
        (pods(a={}), place(objects={"a": {}, "b": {}}, created=1), "orphaned or extra pods"),
        (pods(a={}), place(objects={"a": {}, "b": {}}, created=1, terminating=["b"]), "stuck finalizer on pods"),
        (pods(a={}), place(objects={"a": {}}, created=2, deleted=1, left_by_deletions=[1]), "too many pods created"),
        (
            place(SLICES, objects={"a": {}}),
            place(SLICES, objects={"a": {}}, created=2, deleted=1, losses=Counter("a"), left_by_deletions=[0]),
            "too many endpointslices.discovery.k8s.io deleted",
        ),
        (place(objects={"a": {}}, created=2, deleted=1, births=[2]), pods(a={}), "skipped replacement of pods"),
        (
            place(objects={"a": {".status.phase": "Done"}}, past={".status.phase": {'"New"', '"Done"'}}),
            pods(a={".status.phase": "New"}),
            "stale .status.phase of pods",
        ),
    ],
)
def test_each_symptom_makes_a_valid_scenario(tmp_path, usual, state, name):
    baseline, subject = baseline_of(usual, moves_like_the_last=[2]), subject_in(tmp_path)
    assert found(baseline, state) == [name]
    steps = [each.step for each in symptoms(baseline, state, idle_requests=99)]
    assert len(steps) == 2
    assert Scenario(subject.path, subject.varied(Plan(), 5, steps, has_set_up=False)).name == "it.yaml"


def test_a_spare_that_is_tidied_away_is_no_symptom():
    spare = place(SLICES, objects={"a": {}}, created=2, deleted=1, losses=Counter("b"), left_by_deletions=[1])
    assert found(baseline_of(place(SLICES, objects={"a": {}})), spare) == []


def test_a_replacement_may_be_skipped_if_the_test_wanted_the_same_before():
    usual = place(objects={"a": {}}, created=2, deleted=1, births=[3])
    assert found(baseline_of(usual, moves_like_the_last=[1, 3]), pods(a={})) == []


def test_a_condition_that_only_the_fault_brought_up_counts_while_it_is_true():
    status = '.status.conditions[?(@.type=="Failure")].status'
    assert found(baseline_of(pods(a={})), pods(a={status: "False"})) == []
    assert found(baseline_of(pods(a={})), pods(a={status: "True"})) == [f"wrong {status} of pods"]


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


@pytest.mark.parametrize(
    ("order", "created", "left"),
    [
        (["owner goes", "pod comes", "pod goes"], 0, 0),
        (["owner goes", "pod comes"], 1, 1),
        (["pod comes", "owner goes", "pod goes"], 1, 0),
    ],
)
def test_what_was_made_for_a_deleted_owner_counts_only_while_it_is_there(order, created, left):
    history = History()
    for revision, happening in enumerate(order):
        name, verb = happening.split()
        obj = {"metadata": {"name": name, "ownerReferences": [{"uid": "owner"}] * (name == "pod")}}
        where = {"cluster": "main", "resource": f"{name}s", "namespace": "", "name": name, "uid": name}
        action = "ADDED" if verb == "comes" else "DELETED"
        history.add(Change(**where, action=action, revision=revision, load=lambda seq, obj=obj: obj))
    seen = end_state(history).get("main pods ", Place())
    assert (seen.created, len(seen.objects)) == (created, left)


@pytest.mark.parametrize(
    ("manager", "owners", "through_move", "count"),
    [("unkind", [], 2, 0), ("unkind", [], 0, 2), ("operator", [], 2, 2), ("unkind", [{"uid": "gone"}], 2, 2)],
)
def test_a_subject_that_runs_ahead_may_keep_a_pod_that_the_baseline_preempts(manager, owners, through_move, count):
    history = History()
    pod = {"metadata": {"name": "low", "managedFields": [{"manager": manager}], "ownerReferences": owners}}
    where = {"cluster": "main", "resource": "pods", "namespace": "default", "name": "low", "uid": "low"}
    history.add(Change(**where, action="ADDED", revision=1, load=lambda seq: pod))
    state = end_state(history) | place(SLICES, objects={"for-low": {}})
    seen = symptoms(baseline_of(place(objects={}, created=1, deleted=1)), state, 0)
    plan = Plan(Strike("scheduler", faults.hold_watch(resource="pods"), 1, through_move))
    assert len(Trial(plan, Result(fired=1, symptoms=seen)).symptoms) == count
