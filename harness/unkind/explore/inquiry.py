"""From a suspicious trial to the proof of a bug, or to the reason why it is none."""

from dataclasses import dataclass, field
from enum import StrEnum

from unkind.explore.crew import Task
from unkind.explore.plans import Plan
from unkind.explore.runs import Runs
from unkind.explore.symptoms import Symptom
from unkind.scenario.worker import Job

REPLAYS, RELIABLE = 10, 9
_LOOKS = 2
_CONTROLS = 3  # beside replays that are reliable; otherwise there are as many as replays
_LEAST = 3  # replays of ten: fewer may be a flaw of the subject's that ten controls happened to miss
_TO_SHRINK = 2  # runs that a smaller plan must fail
_FIRST_REPLAYS = 4


class Doubt(StrEnum):
    NO_FAULT = "it happens with no fault too"
    PASSES = "the controllers put it right, given time"
    RARE = "it did not come back"
    UNSEEN = "the exploration ended before it was looked into"


@dataclass
class Proof:
    plan: Plan
    symptom: Symptom
    reproductions: list[Job]
    runs: int
    controls: int  # runs with no fault, none of which showed it
    symptoms: set[str] = field(default_factory=set)  # all that come with it


class Inquiry:
    def __init__(self, runs: Runs, plan: Plan, symptom: Symptom, seconds: float) -> None:
        """`seconds` is how long the trial took."""
        self._runs, self._plan, self._symptom, self._seconds = runs, plan, symptom, seconds
        self._controls: list[Job] = []

    def pursue(self) -> Task[Proof | Doubt]:
        if doubt := (yield from self._look()):
            return (yield from self._race()) if doubt is Doubt.NO_FAULT else doubt
        proofs: list[Proof] = []
        for plan in reversed((yield from self._shrink())):
            proofs.append((yield from self._replay(plan)))
            if self._showing(self._controls):
                return (yield from self._race())
            if len(proofs[-1].reproductions) >= RELIABLE:
                return proofs[-1]
        best = max(proofs, key=lambda proof: len(proof.reproductions))
        if len(best.reproductions) < _LEAST:
            return Doubt.RARE
        yield [self._control() for _ in range(REPLAYS - len(self._controls))]
        best.controls = self._passed_controls()
        return (yield from self._race()) if self._showing(self._controls) else best

    def _look(self) -> Task[Doubt | None]:
        """On new clusters, with all the patience that a controller's slowest retry needs."""
        for number in range(1, _LOOKS + 1):
            look = self._runs.for_replay(self._plan, self._symptom, f"look-{number}", is_patient=True)
            # A value that changes with time alone would differ only because the fault made the run longer.
            yield [look, self._control(is_patient=True, linger=self._seconds if self._symptom.step else 0)]
            if self._showing(self._controls):
                return Doubt.NO_FAULT
            if self._showing([look]) and self._passed_controls():
                return None
            if self._runs.result(look).was_late:
                return Doubt.PASSES
        return Doubt.RARE

    def _shrink(self) -> Task[list[Plan]]:
        """Each plan is smaller than the one before it."""
        plans, refuted = [self._plan], set()
        while plan := next((each for each in plans[-1].smaller() if _change(plans[-1], each) not in refuted), None):
            yield (jobs := self._replays(plan)[:_TO_SHRINK])
            if self._showing(jobs) == jobs:
                plans.append(plan)
            else:
                refuted.add(_change(plans[-1], plan))
        return plans

    def _replay(self, plan: Plan) -> Task[Proof]:
        jobs = self._replays(plan)
        yield [*jobs[:_FIRST_REPLAYS], self._control()]
        may_be_reliable = _FIRST_REPLAYS - len(self._showing(jobs[:_FIRST_REPLAYS])) <= REPLAYS - RELIABLE
        if may_be_reliable or plan is self._plan:
            yield [self._control(), *jobs[_FIRST_REPLAYS:], *(self._control() for _ in range(_CONTROLS - 2))]
        else:
            jobs = jobs[:_FIRST_REPLAYS]
        return Proof(plan, self._symptom, self._showing(jobs), len(jobs), self._passed_controls())

    def _race(self) -> Task[Proof | Doubt]:
        """A difference in the end state is then no symptom. A check of the subject's own shows a race."""
        if self._symptom.step:
            return Doubt.NO_FAULT
        yield [self._control() for _ in range(REPLAYS - len(self._controls))]
        return Proof(Plan(), self._symptom, self._showing(self._controls), len(self._controls), 0)

    def _replays(self, plan: Plan) -> list[Job]:
        return [self._runs.for_replay(plan, self._symptom, str(number)) for number in range(1, REPLAYS + 1)]

    def _control(self, *, is_patient: bool = False, linger: float = 0) -> Job:
        label = f"beside-{self._plan.identity}-{len(self._controls) + 1}"
        self._controls.append(self._runs.for_replay(Plan(), self._symptom, label, is_patient=is_patient, linger=linger))
        return self._controls[-1]

    def _passed_controls(self) -> int:
        return sum(self._runs.result(job).verdict == "pass" for job in self._controls)

    def _showing(self, jobs: list[Job]) -> list[Job]:
        return [job for job in jobs if self._symptom.name in (each.name for each in self._runs.result(job).symptoms)]


def _change(plan: Plan, smaller: Plan) -> tuple[frozenset[str], ...]:
    """What could not be dropped or shortened is not tried again after another fault has been."""
    before, after = ({strike.describe() for strike in each.strikes} for each in (plan, smaller))
    return frozenset(before - after), frozenset(after - before)
