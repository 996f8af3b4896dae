"""The end of one exploratory run: healing, settling, and then observing or judging. It runs inside pytest."""

from dataclasses import asdict

from unkind.checks.quiet import requests_since
from unkind.explore import symptoms, traffic
from unkind.explore.baseline import Baseline
from unkind.explore.state import Place, end_state
from unkind.lab.lab import Lab
from unkind.model.events import Change
from unkind.model.objects import Object
from unkind.model.units import seconds

SETTLE = {"quiet": "500ms", "within": "15s"}
_GRACE = 3  # for an end state to come right; a finding is confirmed with more patience


def observe(lab: Lab) -> Object:
    idle_requests = _come_to_rest(lab)
    history, targets = lab._run.history, lab._run.targets
    return {
        "writes": traffic.effective_writes(history, targets),
        "shown": traffic.shown_events(history, targets),
        "sources": traffic.sources(history, targets),
        "state": {name: asdict(place) for name, place in _state(lab).items()},
        "idle_requests": idle_requests,
    }


def judge(lab: Lab, baseline: Baseline) -> list[symptoms.Symptom]:
    is_hot = _come_to_rest(lab) > symptoms.most_idle_requests(baseline)
    lab._run.referee.wait(lambda: not any(symptoms.end_state_symptoms(baseline, _state(lab))), _GRACE)
    state = _state(lab)
    found = [*symptoms.end_state_symptoms(baseline, state), *symptoms.count_symptoms(baseline, state)]
    found.sort(key=lambda symptom: symptom.name.startswith("wrong"))  # a field is often wrong only in consequence
    return [symptoms.hot_loop(baseline, SETTLE["quiet"])] * is_hot + found


def _come_to_rest(lab: Lab) -> int:
    """Returns how many requests the controllers sent while nothing changed."""
    run = lab._run
    lab.settle(**SETTLE)
    idle_requests = len(requests_since(run.history, run.journal.now() - seconds(SETTLE["quiet"])))
    for cluster in lab._clusters.values():
        cluster._site.drain()
    return idle_requests


def _state(lab: Lab) -> dict[str, Place]:
    redactor = lab._run.journal.redactor

    def redact(change: Change) -> Object:
        clean: Object = redactor.anything(change.object)
        return clean

    return end_state(lab._run.history, redact)
