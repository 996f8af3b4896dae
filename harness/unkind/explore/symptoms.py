"""How an end state differs from the baseline's. Each difference comes as the scenario step that detects it."""

from collections.abc import Iterator
from typing import NamedTuple

from unkind.explore.baseline import Baseline, describe
from unkind.explore.state import Place
from unkind.model.objects import Object

SETTLE = {"quiet": "500ms", "within": "15s"}
PATIENCE = "10s"


class Symptom(NamedTuple):
    name: str  # trials that share it are taken to share a cause
    step: Object | None  # None if the subject's own checks detect it


def symptoms(baseline: Baseline, state: dict[str, Place], idle_requests: int) -> list[Symptom]:
    """The most telling first."""
    found = [*end_state_symptoms(baseline, state), *_count_symptoms(baseline, state)]
    found.sort(key=lambda symptom: symptom.name.startswith("wrong"))  # a field is often wrong only in consequence
    most = 10 + 3 * baseline.idle_requests
    hot_loop = Symptom("hot loop", {"idle": {"name": "hot loop", "for": SETTLE["quiet"], "maxRequests": most}})
    return [hot_loop] * (idle_requests > most) + found


def end_state_symptoms(baseline: Baseline, state: dict[str, Place]) -> Iterator[Symptom]:
    """These may yet go away by themselves."""
    for name in sorted({*baseline.places, *state}):
        expected, found = baseline.places.get(name), state.get(name)
        wanted = len(expected.objects) if expected else state[name].initial
        count = len(found.objects) if found else baseline.places[name].initial
        if count != wanted:
            is_stuck = found and len(found.terminating) > len(expected.terminating if expected else ())
            what = "missing" if count < wanted else "stuck finalizer on" if is_stuck else "orphaned or extra"
            yield _eventually(f"{what} {describe(name)}", name, count=wanted)
        elif expected and found:
            yield from _field_symptoms(baseline, name, expected, found)


def _count_symptoms(baseline: Baseline, state: dict[str, Place]) -> Iterator[Symptom]:
    """Fewer is no symptom: a controller that skips an intermediate state has done nothing wrong."""
    for name, found in state.items():
        expected = baseline.places.get(name, Place())
        counts = {"Created": (expected.created, found.created), "Deleted": (expected.deleted, found.deleted)}
        for what, (most, count) in counts.items():
            if count > most:
                label = f"too many {describe(name)} {what.lower()}"
                yield Symptom(label, {"tally": {"name": label, **_where(name), f"max{what}": most, "allowEmpty": True}})


def _field_symptoms(baseline: Baseline, name: str, expected: Place, found: Place) -> Iterator[Symptom]:
    wanted, seen = expected.values(), found.values()
    for path in sorted({*wanted, *seen} - set(baseline.masked[name])):
        if wanted.get(path) == seen.get(path):
            continue
        label = f"wrong {path} of {describe(name)}"
        stable = (each for each in baseline.stable_names[name] if each in found.objects)
        differing = next(
            (each for each in stable if found.objects[each].get(path) != expected.objects[each].get(path)), None
        )
        values = [fields.get(path) for each, fields in expected.objects.items() if differing in (None, each)]
        if all(value == values[0] for value in values):  # otherwise no step could say which object is wrong
            condition = {"exists": False} if values[0] is None else {"equals": values[0]}
            yield _eventually(label, name, only=differing, path=path, **condition)


def _where(place: str) -> Object:
    cluster, resource, namespace = place.split(" ")
    return {"cluster": cluster, "resource": resource, **({"namespace": namespace} if namespace else {})}


def _eventually(label: str, place: str, only: str | None = None, **condition: object) -> Symptom:
    where = _where(place)
    if only:
        where["object"] = f"{where.pop('resource')}/{only}"
    return Symptom(label, {"eventually": {"name": label, **where, **condition, "allowEmpty": True, "within": PATIENCE}})
