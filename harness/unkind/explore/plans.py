"""A plan: the faults of one trial, their form in a scenario, and the plans that are a little smaller."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from unkind.clusters.plane import NODE
from unkind.explore.symptoms import Sort
from unkind.faults.fault import Fault, fault_of
from unkind.faults.target import Sort as TargetSort
from unkind.model.objects import Object
from unkind.model.units import format_seconds
from unkind.run.targets import WEBHOOK, sort_of

_LENGTHS = (1.0, 0.3, 0.1)  # to which a fault is shortened, one after the other
# A test that runs ahead has another past, and what it would have waited for may not hold.
_AHEAD = {Sort.CHECK, Sort.SPARED, Sort.MISSING, Sort.SECOND, Sort.SKIPPED, Sort.STALE_COUNT, Sort.FIELD}
_ON_A_LOST_NODE = {Sort.SECOND, Sort.LOST, Sort.SKIPPED, Sort.STALE_COUNT, Sort.FIELD}


@dataclass(frozen=True)
class Strike:
    target: str
    fault: Fault
    move: int = 0  # before which it is injected; 0 is at the beginning
    through_move: int = 0

    @property
    def is_on_a_node(self) -> bool:
        return f"/{NODE}" in self.target

    @property
    def aim(self) -> Object:
        """As a scenario says it, where a part of a cluster has its cluster under a key of its own."""
        cluster, _, part = self.target.partition("/")
        return {"target": part, "cluster": cluster} if sort_of(part) is TargetSort.PART else {"target": self.target}

    @property
    def shape(self) -> str:
        """The same for strikes that differ only in when they come and how long they last."""
        match, target = self.fault.match, self.target.partition(f"/{NODE}")[0]
        return repr((target, self.fault.kind, match.verb, match.resource, match.subresource, bool(self.through_move)))

    def describe(self) -> str:
        moves = f" from move {self.move}" * bool(self.move) + f" through {self.through_move}" * bool(self.through_move)
        return f"{self.target}: {self.fault.describe()}{moves}"

    def smaller(self) -> Iterator["Strike"]:
        document = self.fault.document()
        if document.get("expire"):
            yield replace(self, fault=fault_of({**document, "expire": False}))
        if self.through_move > self.move + 1:
            yield replace(self, move=self.move + 1)
            yield replace(self, through_move=self.through_move - 1)
        for key, length in (("for", self.fault.for_), ("delay", getattr(self.fault, "delay", None))):
            if shorter := next((each for each in _LENGTHS if each < (length or 0)), None):
                yield replace(self, fault=fault_of({**document, key: format_seconds(shorter)}))


class Plan:
    def __init__(self, *strikes: Strike, promise: float = 1.0) -> None:
        """`promise` compares it with the other plans of its strategy."""
        self.strikes, self.promise = strikes, promise
        self.strategy = ""

    @cached_property
    def steps(self) -> list[Object]:
        """What its `inject` steps hold."""
        steps: list[Object] = []
        for strike in self.strikes:
            kind = strike.fault.kind
            number = 1 + sum(step["fault"] == kind for step in steps)
            step: Object = {"name": kind + f"-{number}" * (number > 1), "fault": kind, **strike.aim}
            moves = {"move": strike.move, "throughMove": strike.through_move}
            steps.append(step | _without_the_implied(strike.fault) | {key: n for key, n in moves.items() if n})
        return steps

    @property
    def identity(self) -> str:
        return digest(self.steps)

    @cached_property
    def shape(self) -> frozenset[str]:
        return frozenset(strike.shape for strike in self.strikes)

    @property
    def excuses(self) -> set[Sort]:
        """The symptoms that its faults may bring on a correct controller."""
        excuses: set[Sort] = set()
        for strike in self.strikes:
            excuses |= _AHEAD if strike.through_move else _ON_A_LOST_NODE if strike.is_on_a_node else set()
            excuses |= {Sort.FIELD} if strike.target.endswith(f"/{WEBHOOK}") else set()  # it may be allowed to fail
        return excuses

    def describe(self) -> str:
        return " + ".join(strike.describe() for strike in self.strikes) or "no fault"

    def in_shard(self, index: int, count: int) -> bool:
        """By content and not by position, so that shards agree even if their baselines differ a little."""
        return int(self.identity, 16) % count == index - 1

    def smaller(self) -> Iterator["Plan"]:
        """Each without one of its faults, and then each with one of them shortened."""
        parts = [(self.strikes[:n], strike, self.strikes[n + 1 :]) for n, strike in enumerate(self.strikes)]
        yield from (Plan(*before, *after) for before, _, after in parts if before or after)
        yield from (Plan(*before, less, *after) for before, strike, after in parts for less in strike.smaller())


def digest(documents: list[Object]) -> str:
    return hashlib.sha256(json.dumps(documents, sort_keys=True).encode()).hexdigest()[:10]


def _without_the_implied(fault: Fault) -> Object:
    """Its document, less what it fills in by itself, such as `times: 1`. A finding's name depends on this form."""
    document = fault.document()
    for key, inner in [(key, inner) for key, part in document.items() if isinstance(part, dict) for inner in part]:
        shorter = {**document, key: {name: value for name, value in document[key].items() if name != inner}}
        document = shorter if fault_of(shorter) == fault else document
    return document
