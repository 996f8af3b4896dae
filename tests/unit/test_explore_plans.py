"""The plans that are made from a baseline, their order, and their smaller forms."""

import pytest
from exploring import SCENARIO, subject_in
from hypothesis import given
from hypothesis import strategies as st

from unkind import faults
from unkind.cli import main
from unkind.explore.agenda import Agenda
from unkind.explore.baseline import Baseline
from unkind.explore.intents import Revisit
from unkind.explore.observation import Observation
from unkind.explore.plans import Plan, Strike
from unkind.explore.strategies import RECOVERY, STRATEGIES
from unkind.explore.surroundings import Surroundings
from unkind.explore.traffic import Source, Stream, Write
from unkind.explore.trial import Result, Trial
from unkind.model.verdict import Verdict
from unkind.scenario.scenario import Scenario

CREATE = Write("op", "create", "pods", "", 1, is_unrepeatable=True, move=1)
UPDATE = Write("op", "update", "pods", "status", 1, may_conflict=True, move=2)
RICH = Baseline(
    writes=[CREATE, UPDATE],
    streams=[Stream("op", "main", resource, move) for resource in ("pods", "secrets") for move in (1, 2)],
    sources=[Source("op", "main", "pods", "", True, ("list", "watch"))],
    revisits=[Revisit(2, "main", "pods", 1, True, True)],
    leaders=["op"],
    clusters=["main"],
    surroundings=Surroundings(webhooks=["op/webhook"], node_timeouts={"main/node/node-1": 10}),
)


def test_every_strategy_has_plans_and_they_and_their_smaller_forms_are_valid_scenarios(tmp_path):
    agenda, subject = Agenda(RICH), subject_in(tmp_path)
    refused = Plan(Strike("op", faults.fail_request(500)))
    agenda.learn_from(Trial(refused, Result(Verdict.PASS, 1, recovery=[CREATE])))
    plans = list(agenda.plans.values())
    assert {plan.strategy for plan in plans} == set(STRATEGIES)
    for plan in [*plans, *(smaller for each in plans for smaller in each.smaller())]:
        assert Scenario(subject.path, subject.varied(plan, 5, [], has_set_up=True)).name == "it.yaml"


def test_what_has_found_bugs_comes_first_and_every_plan_comes_once():
    agenda = Agenda(RICH)
    taken = list(iter(agenda.take, None))
    assert [strike.fault.kind for strike in taken[0].strikes] == ["lose-response", "hold-watch"]
    assert sorted(plan.identity for plan in taken) == sorted(agenda.plans)
    assert RECOVERY not in {plan.strategy for plan in taken}


def test_plans_with_a_findings_faults_come_last():
    agenda, found = Agenda(RICH), Plan(Strike("op", faults.hold_watch(resource="pods")))
    agenda.put_off(found)
    has_them = [found.shape <= plan.shape for plan in iter(agenda.take, None)]
    assert has_them == sorted(has_them) and len(set(has_them)) == 2


def test_a_watch_that_was_opened_in_the_set_up_is_not_refused():
    agenda = Agenda(Baseline(sources=[Source("op", "main", "pods", "", False, ("list",))]))
    assert [plan.strikes[0].fault.match.verb for plan in agenda.plans.values()] == [("list",)]


@given(st.integers(1, 6), st.integers(1, 5))
def test_shards_divide_the_plans_and_unstable_writes_get_none(count, shards):
    writes = [Write("op", "create", "pods", "", nth) for nth in range(1, count + 1)]
    sometimes = Write("op", "delete", "pods", "", 1)
    baseline = Baseline.of([Observation(writes=[*writes, sometimes]), Observation(writes=writes)], [])
    every = Agenda(baseline).plans
    parts = [name for index in range(1, shards + 1) for name in Agenda(baseline, (index, shards)).plans]
    assert sorted(parts) == sorted(every)
    assert {plan.strikes[0].fault.match.verb for plan in every.values()} == {("create",)}
    assert not any("409" in plan.describe() for plan in every.values())
    assert len({plan.strikes[0].fault.match.nth for plan in every.values()}) == min(count, 3)


def test_a_plan_says_no_more_than_it_must_and_names_each_fault():
    plan = Plan(Strike("op", faults.crash_after(nth=2)), Strike("op", faults.crash_after(times=2)))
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
