"""Tries the plans, and looks into each suspicious trial that no finding explains."""

import time
from collections import Counter
from dataclasses import dataclass, replace

from unkind.explore.agenda import Agenda
from unkind.explore.crew import Task
from unkind.explore.inquiry import Doubt, Inquiry, Proof
from unkind.explore.plans import Plan
from unkind.explore.runs import Runs
from unkind.explore.symptoms import Symptom
from unkind.explore.trial import Trial

_MOST_DOUBTS = 2  # after which a symptom waits for the last trial


@dataclass(eq=False)
class Suspect:
    trial: Trial
    seconds: float
    is_open: bool = False
    doubt: Doubt | None = None


class Search:
    def __init__(self, runs: Runs, agenda: Agenda, deadline: float | None, proofs: list[Proof]) -> None:
        self._runs, self.agenda, self._deadline, self.proofs = runs, agenda, deadline, proofs
        self.trials: list[Trial] = []
        self._suspects: list[Suspect] = []

    @property
    def inquiries(self) -> int:
        return sum(suspect.is_open for suspect in self._suspects)

    def next_task(self) -> Task[None] | None:
        """Findings come first, as they spare the trials that would find the same."""
        doubts = Counter(each.trial.symptoms[0].name for each in self._suspects if each.doubt)
        waiting = [each for each in self._unexplained() if not (each.doubt or self._is_covered(each))]
        if suspect := next((each for each in waiting if doubts[each.trial.symptoms[0].name] < _MOST_DOUBTS), None):
            return self._open(suspect)
        if self._deadline is not None and time.time() > self._deadline:
            return None
        if plan := self.agenda.take():
            return self._try(plan)
        return self._open(waiting[0]) if waiting else None

    def showing(self, proof: Proof) -> list[Trial]:
        return [each.trial for each in self._suspects if self._proof_of(each.trial) is proof]

    def doubts(self) -> list[tuple[Symptom, Plan, Doubt]]:
        """Of the suspicious trials that no finding explains."""
        left = (each for each in self._suspects if not self._proof_of(each.trial))
        return [(each.trial.symptoms[0], each.trial.plan, self._doubt_of(each)) for each in left]

    def _try(self, plan: Plan) -> Task[None]:
        yield [job := self._runs.for_trial(plan)]
        trial, outcome = Trial(plan, self._runs.result(job)), job.result()
        self.trials.append(trial)
        self.agenda.learn_from(trial)
        if trial.symptoms and outcome:
            self._suspects.append(Suspect(trial, outcome.time))

    def _open(self, suspect: Suspect) -> Task[None]:
        suspect.is_open = True
        return self._inquire(suspect)

    def _inquire(self, suspect: Suspect) -> Task[None]:
        runs, symptoms = self._runs, self._symptoms(suspect.trial)
        answer = yield from Inquiry(runs, suspect.trial.plan, symptoms[0], suspect.seconds).pursue()
        suspect.is_open = False
        if answer is Doubt.NO_FAULT:  # its other symptoms may still be real
            runs.adopt(replace(runs.baseline, dismissed=[*runs.baseline.dismissed, symptoms[0].name]))
        elif isinstance(answer, Doubt):
            suspect.doubt = answer
        else:
            known = next(
                (proof for proof in self.proofs if answer.plan.shape and proof.plan.shape == answer.plan.shape), None
            )
            (known or answer).symptoms.update(each.name for each in symptoms)
            self.proofs += [answer] * (known is None)
            self.agenda.put_off(answer.plan)

    def _symptoms(self, trial: Trial) -> list[Symptom]:
        return [each for each in trial.symptoms if each.name not in self._runs.baseline.dismissed]

    def _unexplained(self) -> list[Suspect]:
        return [each for each in self._suspects if self._symptoms(each.trial) and not self._proof_of(each.trial)]

    def _proof_of(self, trial: Trial) -> Proof | None:
        """The same symptom, or the same faults, are taken to mean the same cause."""
        name = (self._symptoms(trial) or trial.symptoms)[0].name
        alike = (proof for proof in self.proofs if proof.plan.shape and proof.plan.shape <= trial.plan.shape)
        return next((proof for proof in self.proofs if name in proof.symptoms), None) or next(alike, None)

    def _is_covered(self, suspect: Suspect) -> bool:
        """An inquiry that is open may explain it too, or one into its like has found that it passes."""
        trial, name = suspect.trial, suspect.trial.symptoms[0].name
        for other in self._suspects:
            same = name in (each.name for each in other.trial.symptoms), other.trial.plan.shape == trial.plan.shape
            if (other.is_open and any(same)) or (other.doubt is Doubt.PASSES and all(same)):
                return True
        return False

    def _doubt_of(self, suspect: Suspect) -> Doubt:
        if not self._symptoms(suspect.trial):
            return Doubt.NO_FAULT
        is_like_one_that_passes = not self.inquiries and self._is_covered(suspect)
        return suspect.doubt or (Doubt.PASSES if is_like_one_that_passes else Doubt.UNSEEN)
