"""The plans of an exploration, and which of them is to be tried next."""

from collections import Counter
from collections.abc import Iterable

from unkind.explore.baseline import Baseline
from unkind.explore.plans import Plan
from unkind.explore.strategies import RECOVERY, STRATEGIES, faults_in_recovery
from unkind.explore.trial import Trial

_SAME_STRATEGY, _SAME_SHAPE = 0.25, 1.0  # how much each earlier trial takes from a plan's promise


class Agenda:
    def __init__(self, baseline: Baseline, shard: tuple[int, int] = (1, 1)) -> None:
        self._baseline = baseline
        self.plans: dict[str, Plan] = {}  # by identity
        self._waiting: list[Plan] = []
        self._taken: Counter[object] = Counter()
        self._explained: list[frozenset[str]] = []
        for name, (_, strategy) in STRATEGIES.items():
            self._add(name, (plan for plan in strategy(baseline) if plan.in_shard(*shard)))

    def take(self) -> Plan | None:
        """The most promising. The more of its like have been tried, the less a plan promises."""
        if not self._waiting:
            return None
        plan = max(self._waiting, key=self._rank)
        self._waiting.remove(plan)
        self._taken.update([plan.strategy, plan.shape])
        return plan

    def learn_from(self, trial: Trial) -> None:
        self._add(RECOVERY, faults_in_recovery(self._baseline, trial))

    def put_off(self, found: Plan) -> None:
        """Plans that have a finding's faults in them would most likely find it again."""
        self._explained.append(found.shape)

    def _add(self, strategy: str, plans: Iterable[Plan]) -> None:
        for plan in plans:
            if self.plans.setdefault(plan.identity, plan) is plan:
                plan.strategy = strategy
                self._waiting.append(plan)

    def _rank(self, plan: Plan) -> tuple[bool, float]:
        wear = (1 + _SAME_STRATEGY * self._taken[plan.strategy]) * (1 + _SAME_SHAPE * self._taken[plan.shape])
        is_new = not any(shape and shape <= plan.shape for shape in self._explained)
        return is_new, STRATEGIES[plan.strategy][0] * plan.promise / wear
