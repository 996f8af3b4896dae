"""A plan: the faults of one trial, and their form in a scenario."""

import hashlib
import json
from functools import cached_property

from unkind.faults.fault import Fault, fault_of
from unkind.model.objects import Object


class Plan:
    def __init__(self, *faults: tuple[str, Fault]) -> None:
        """Each fault comes after the name of its target."""
        self.faults = faults

    @cached_property
    def steps(self) -> list[Object]:
        """What its `inject` steps hold."""
        steps: list[Object] = []
        for target, fault in self.faults:
            number = 1 + sum(step["fault"] == fault.kind for step in steps)
            name = fault.kind + f"-{number}" * (number > 1)
            steps.append({"name": name, "fault": fault.kind, "target": target, **_without_the_implied(fault)})
        return steps

    @property
    def identity(self) -> str:
        return digest(self.steps)

    def describe(self) -> str:
        return " + ".join(f"{target}: {fault.describe()}" for target, fault in self.faults)

    def in_shard(self, index: int, count: int) -> bool:
        """By content and not by position, so that shards agree even if their baselines differ a little."""
        return int(self.identity, 16) % count == index - 1

    def smaller(self) -> list["Plan"]:
        return [Plan(fault) for fault in self.faults] if len(self.faults) > 1 else []


def digest(documents: list[Object]) -> str:
    return hashlib.sha256(json.dumps(documents, sort_keys=True).encode()).hexdigest()[:10]


def _without_the_implied(fault: Fault) -> Object:
    """Its document, less what it fills in by itself, such as `times: 1`. A finding's name depends on this form."""
    document = fault.document()
    for key, inner in [(key, inner) for key, part in document.items() if isinstance(part, dict) for inner in part]:
        shorter = {**document, key: {name: value for name, value in document[key].items() if name != inner}}
        document = shorter if fault_of(shorter) == fault else document
    return document
