"""How a run differs from the baseline. Each difference comes with the scenario step that detects it."""

import json
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from unkind.explore.baseline import Baseline
from unkind.explore.observation import IDLE_SPAN
from unkind.explore.state import GENERATION, Place, describe
from unkind.model.objects import Object

SETTLES_WITHIN = 20.0
_WITHIN = "1s"  # the run's patience comes on top
_RUN_ONCE = ("pods", "jobs.batch", "persistentvolumeclaims")  # a second one does harm even if it is brief


class Sort(Enum):
    """The most telling first: a field is often wrong only in consequence of something else."""

    CHECK = auto()  # one of the subject's own, or an assertion
    DEATH = auto()
    LOOP = auto()
    SPARED = auto()  # the subject's own object, which the baseline's controllers delete
    EXTRA = auto()
    STUCK = auto()
    MISSING = auto()
    SECOND = auto()
    LOST = auto()
    SKIPPED = auto()
    TIMEOUT = auto()  # of one of the subject's own waits
    STALE = auto()
    STALE_COUNT = auto()
    FIELD = auto()


class Symptom(NamedTuple):
    name: str  # also that of its check
    sort: Sort
    step: Object | None = None  # None if the subject's own checks detect it


def symptoms(baseline: Baseline, state: dict[str, Place], idle_requests: int) -> list[Symptom]:
    found = [*end_state_symptoms(baseline, state)]
    for name, place in state.items():
        found += _life_symptoms(baseline, name, place) if baseline.compares(name) else ()
    if idle_requests > (most := 10 + 3 * baseline.idle_requests) and not baseline.is_restless:
        found.append(
            Symptom("hot loop", Sort.LOOP, {"idle": {"name": "hot loop", "for": f"{IDLE_SPAN}s", "maxRequests": most}})
        )
    return sorted((each for each in found if each.name not in baseline.dismissed), key=lambda each: each.sort.value)


def end_state_symptoms(baseline: Baseline, state: dict[str, Place]) -> list[Symptom]:
    """These may yet go away by themselves."""
    found = []
    for name in filter(baseline.compares, sorted({*baseline.places, *state})):
        expected, seen = baseline.places.get(name), state.get(name)
        if not any(place and place.has_changed for place in (expected, seen)):
            continue
        wanted = len(expected.objects) if expected else state[name].initial
        count = len(seen.objects) if seen else baseline.places[name].initial
        if count < wanted:
            found.append(_eventually(f"missing {describe(name)}", Sort.MISSING, name, count=wanted))
        elif count > wanted and len(state[name].terminating) > len(expected.terminating if expected else ()):
            found.append(_eventually(f"stuck finalizer on {describe(name)}", Sort.STUCK, name, count=wanted))
        elif count > wanted:
            spared = set(state[name].subjects_own) - set(expected.objects if expected else ())
            sort = Sort.SPARED if len(spared) >= count - wanted else Sort.EXTRA
            found.append(_eventually(f"orphaned or extra {describe(name)}", sort, name, count=wanted))
        elif expected and seen:
            found += _field_symptoms(baseline, name, expected, seen)
    return [each for each in found if each.name not in baseline.dismissed]


def _life_symptoms(baseline: Baseline, name: str, seen: Place) -> Iterator[Symptom]:
    """A spare that the controller tidies away is none, and nor is a state that it skips on the way to the same end."""
    expected = baseline.places.get(name, Place())
    if seen.created > expected.created and name.split(" ")[1] in _RUN_ONCE:
        yield _tally(f"too many {describe(name)} created", Sort.SECOND, name, maxCreated=expected.created)
    kept = len(expected.objects) if name in baseline.places else seen.initial
    dips, usual_dips = (sum(left < kept for left in place.left_by_deletions) for place in (seen, expected))
    has_lost_one = any(seen.losses[each] > expected.losses[each] for each in baseline.stable_names.get(name, ()))
    if seen.deleted > expected.deleted and (has_lost_one or dips > usual_dips):
        yield _tally(f"too many {describe(name)} deleted", Sort.LOST, name, maxDeleted=expected.deleted)
    if seen.created < (least := baseline.least_created.get(name, 0)) and len(seen.births) == len(expected.births):
        older = (born for born, usual in zip(seen.births, expected.births, strict=True) if born < usual)
        if any(born not in baseline.moves_like_the_last for born in older):
            yield _tally(f"skipped replacement of {describe(name)}", Sort.SKIPPED, name, minCreated=least)


def _field_symptoms(baseline: Baseline, name: str, expected: Place, seen: Place) -> Iterator[Symptom]:
    wanted, found = expected.values(), seen.values()
    incomparable = {GENERATION, *[".status.observedGeneration"] * (wanted.get(GENERATION) != found.get(GENERATION))}
    for path in sorted({*wanted, *found} - incomparable):
        if wanted.get(path) == found.get(path) or baseline.is_masked(name, path) or _is_denial(path, expected, seen):
            continue
        stable = (each for each in baseline.stable_names[name] if each in seen.objects)
        odd = next((each for each in stable if seen.objects[each].get(path) != expected.objects[each].get(path)), None)
        values = [fields.get(path) for each, fields in expected.objects.items() if odd in (None, each)]
        if all(value == values[0] for value in values):  # otherwise no step could say which object is wrong
            sort = _sort_of(path, values[0], set(found.get(path, ())), expected)
            label = f"{'wrong' if sort is Sort.FIELD else 'stale'} {path} of {describe(name)}"
            condition = {"exists": False} if values[0] is None else {"equals": values[0]}
            yield _eventually(label, sort, name, only=odd, path=path, **condition)


def _sort_of(path: str, wanted: object, found: set[str], expected: Place) -> Sort:
    """A status is stale if the baseline's had that value too, on its way."""
    if path == ".status.observedGeneration":
        return Sort.STALE
    if not path.startswith(".status.") or not found <= expected.past.get(path, set()):
        return Sort.FIELD
    is_count = any(type(value) is int for value in (wanted, *map(json.loads, found)))
    return Sort.STALE_COUNT if is_count else Sort.STALE


def _is_denial(path: str, expected: Place, seen: Place) -> bool:
    """A condition that only the fault brought up, and that is False again."""
    status = path.rpartition(")]")[0] + ")].status"
    values = {fields[status] for fields in seen.objects.values() if status in fields}
    return values == {"False"} and not any(status in fields for fields in expected.objects.values())


def _where(place: str) -> Object:
    cluster, resource, namespace = place.split(" ")
    return {"cluster": cluster, "resource": resource, **({"namespace": namespace} if namespace else {})}


def _tally(label: str, sort: Sort, place: str, **limit: int) -> Symptom:
    step = {"name": label, **_where(place), **limit, "allowEmpty": True, "skipOrphans": True}
    return Symptom(label, sort, {"tally": step})


def _eventually(label: str, sort: Sort, place: str, only: str | None = None, **condition: object) -> Symptom:
    where = _where(place)
    if only:
        where["object"] = f"{where.pop('resource')}/{only}"
    return Symptom(
        label, sort, {"eventually": {"name": label, **where, **condition, "allowEmpty": True, "within": _WITHIN}}
    )
