"""Baselines observed in saved histories, and trials judged from them."""

import pytest

from unkind import faults
from unkind.explore.baseline import Baseline
from unkind.explore.observation import observe
from unkind.explore.plans import Plan, Strike
from unkind.explore.surroundings import Surroundings
from unkind.explore.traffic import Write
from unkind.explore.trial import Trial, judge
from unkind.model.events import Change, CheckEvent, FaultEvent, ProcessEvent, Request, Step
from unkind.system.journal import Journal, read_history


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
    assert observe(saved(tmp_path / "run", events), Surroundings()).writes == [
        Write("op", "create", "secrets", "", 1),
        Write("op/edge", "create", "secrets", "", 1),
    ]


FIRED, RESTED = fault("f", "fired"), marks("rest", "end")
VIOLATED = [(CheckEvent(name="one-job", verdict="fail"), None)]


@pytest.mark.parametrize(
    ("events", "planned", "outcome", "symptom"),
    [
        ([*FIRED, *RESTED, *marks("pass")], 1, "passed", None),
        ([*FIRED, *RESTED, *marks("pass"), *created("tidying"), *VIOLATED], 1, "passed", None),
        ([*FIRED, *created("b"), *RESTED, *marks("pass")], 1, "suspicious", "orphaned or extra secrets"),
        ([*FIRED, *polls(20), *RESTED, *marks("pass")], 1, "suspicious", "hot loop"),
        ([*FIRED, *marks("rest"), *polls(20), *marks("end", "pass")], 1, "passed", None),
        ([*FIRED, *created("b"), *VIOLATED, *marks("fail")], 1, "suspicious", "one-job"),
        ([*FIRED, *marks("fail"), *VIOLATED], 1, "suspicious", "an assertion"),
        ([*FIRED, *fault("g"), *marks("fail")], 2, "suspicious", "an assertion"),
        ([*fault("g"), *marks("fail")], 1, "not_fired", None),
        ([*FIRED, *fault("g"), *RESTED, *marks("inconclusive")], 2, "not_fired", None),
        ([*FIRED, *RESTED], 1, "undecided", None),
    ],
)
def test_a_trial_is_judged_from_its_saved_history(tmp_path, events, planned, outcome, symptom):
    baseline = Baseline.of([observe(saved(tmp_path / "baseline", [*created("a"), *RESTED]), Surroundings())], [])
    history = saved(tmp_path / "trial", [*created("a", password="YW5vdGhlci12YWx1ZQ=="), *events])
    trial = Trial(Plan(*[Strike("op", faults.crash_after())] * planned), judge(history, baseline))
    assert (trial.outcome, trial.symptoms[0].name if trial.symptoms else None) == (outcome, symptom)
