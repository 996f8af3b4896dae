"""What an exploration found and covered. Its fields are the keys of summary.json."""

from collections import Counter
from dataclasses import dataclass

from unkind.explore.findings import Finding
from unkind.explore.search import Search
from unkind.explore.strategies import STRATEGIES

OUTCOMES = ("passed", "suspicious", "not_fired", "undecided")


@dataclass(frozen=True)
class Summary:
    complete: bool
    planned: int
    tried: int
    passed: int
    suspicious: int
    not_fired: int
    undecided: int
    findings: list[Finding]
    unconfirmed: list[str]
    seconds: float
    seconds_learning: float
    strategies: dict[str, dict[str, int]]  # for each, the same counts
    doubts: list[dict[str, str]]  # each suspicious trial that is no finding, and why
    masked: list[str]

    @classmethod
    def of(
        cls, search: Search, findings: list[Finding], masked: list[str], seconds: float, learning: float
    ) -> "Summary":
        counts = {name: Counter(dict.fromkeys(("planned", "tried", *OUTCOMES), 0)) for name in STRATEGIES}
        for plan in search.agenda.plans.values():
            counts[plan.strategy]["planned"] += 1
        for trial in search.trials:
            counts[trial.plan.strategy].update(["tried", trial.outcome])
        total = sum(counts.values(), Counter[str]())
        doubts = [
            {"symptom": symptom.name, "plan": plan.describe(), "trial": plan.identity, "why": str(why)}
            for symptom, plan, why in search.doubts()
        ]
        return cls(
            complete=total["tried"] == total["planned"] and not search.inquiries,
            **{key: total[key] for key in ("planned", "tried", *OUTCOMES)},
            findings=findings,
            unconfirmed=list(dict.fromkeys(doubt["symptom"] for doubt in doubts)),
            seconds=round(seconds, 1),
            seconds_learning=round(learning, 1),
            strategies={name: dict(each) for name, each in counts.items()},
            doubts=doubts,
            masked=masked,
        )
