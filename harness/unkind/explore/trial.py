"""The end of one exploratory run: healing, settling, and then observing or judging. It runs inside pytest."""

from dataclasses import asdict

from unkind.checks.quiet import requests_since
from unkind.explore import symptoms, traffic
from unkind.explore.baseline import Baseline
from unkind.explore.state import Place, end_state
from unkind.model.events import Change, Request
from unkind.model.objects import Object
from unkind.model.units import seconds
from unkind.run.run import Run

SETTLE = {"quiet": "500ms", "within": "15s"}
_GRACE = 3  # for an end state to come right; a finding is confirmed with more patience


def observe(run: Run) -> Object:
    idle_requests = _come_to_rest(run)
    history = run.history
    ways = {(request.controller, request.cluster) for request in history.of(Request)}
    targets = {way: run.targets["/".join(way)].name for way in ways}
    return {
        "writes": traffic.effective_writes(history, targets),
        "shown": traffic.shown_events(history, targets),
        "sources": traffic.sources(history, targets),
        "state": {name: asdict(place) for name, place in _state(run).items()},
        "idle_requests": idle_requests,
    }


def judge(run: Run, baseline: Baseline) -> list[symptoms.Symptom]:
    is_hot = _come_to_rest(run) > symptoms.most_idle_requests(baseline)
    run.judge.wait(lambda: not any(symptoms.end_state_symptoms(baseline, _state(run))), _GRACE)
    state = _state(run)
    found = [*symptoms.end_state_symptoms(baseline, state), *symptoms.count_symptoms(baseline, state)]
    found.sort(key=lambda symptom: symptom.name.startswith("wrong"))  # a field is often wrong only in consequence
    return [symptoms.hot_loop(baseline, SETTLE["quiet"])] * is_hot + found


def _come_to_rest(run: Run) -> int:
    """Returns how many requests the controllers sent while nothing changed."""
    run.settle(seconds(SETTLE["quiet"]), seconds(SETTLE["within"]))
    idle_requests = len(requests_since(run.history, run.journal.now() - seconds(SETTLE["quiet"])))
    for cluster in run.clusters.values():
        cluster.drain()
    return idle_requests


def _state(run: Run) -> dict[str, Place]:
    redactor = run.journal.redactor

    def redact(change: Change) -> Object:
        clean: Object = redactor.anything(change.object)
        return clean

    return end_state(run.history, redact)
