"""Steps that judge the run."""

import builtins
import re
from typing import Annotated, Any, cast

from pydantic import Field

from unkind.checks.conditions import Expectations, condition
from unkind.checks.replay import Query
from unkind.model.calls import LabelSelector
from unkind.model.errors import UsageError
from unkind.model.jsonpath import JsonPath
from unkind.model.objects import Object
from unkind.model.spec import Mistake, Seconds, read_by
from unkind.scenario.handles import Handles
from unkind.scenario.keys import Keys, Positive, Text, Whole, at
from unkind.scenario.outline import Outline
from unkind.scenario.step import Step
from unkind.scenario.steps.objects import InNamespace, OneObject

# The tallies of findings are known by their names: the oldest have no allowEmpty.
_EXPLORERS_TALLY = re.compile(r"too many \S+ .*(created|deleted)")


class Bounds(Keys):
    min: Whole | None = None
    max: Whole | None = None


def _count(given: Any) -> Any:
    return Bounds.of(given).model_dump(exclude_unset=True) if isinstance(given, dict) else given


class StateCheck(InNamespace):
    name: Text | None = None
    object: OneObject | None = None
    resource: Text | None = Field(None, description="A resource, such as pods.")
    selector: Annotated[LabelSelector, Field(min_length=1)] | None = None
    path: Text | None = Field(None, description="kubectl's JSONPath.")
    equals: builtins.object = None
    exists: bool | None = None
    count: Annotated[Any, read_by(_count, Whole | Bounds)] = None
    allow_empty: bool = False

    def verify(self, outline: Outline) -> None:
        self.summary(outline)

    def summary(self, outline: Outline) -> str:
        cluster, key = outline.cluster(self.cluster), self.one_of("object", "resource")
        if self.path:
            at("path", JsonPath, self.path)
        if "equals" in self.model_fields_set and self.equals is None and not self.allow_empty:
            raise Mistake(
                "'equals' is empty, which holds wherever the path leads nowhere. Give a value, in quotes if it "
                "begins with '#'. For an absent field, write 'exists: false'.",
                "equals",
            )
        query = at(key, Query.of, cluster, getattr(self, key), self.namespace, self.selector)
        return f"{query.describe()}: {condition(query, self.path, cast(Expectations, self._expected)).description}"

    @property
    def _expected(self) -> Object:
        return {key: getattr(self, key) for key in Expectations.__annotations__ if key in self.model_fields_set}

    @property
    def arguments(self) -> Object:
        where = {"what": self.object or self.resource, "namespace": self.namespace, "selector": self.selector}
        return {"name": self.name, "test": self.path, **where, **self._expected}


class Always(StateCheck):
    """Must hold from before the first step to the end."""

    _name: str

    def verify(self, outline: Outline) -> None:
        summary = self.summary(outline)
        self._name = self.name or summary
        if (check := (outline.cluster(self.cluster), self._name)) in outline.standing_checks:
            raise Mistake(f"There already is an 'always' check named '{self._name}'. Give each its own name.", "name")
        outline.standing_checks.add(check)

    def play(self, live: Handles) -> None:
        arguments: Object = self.arguments | {"name": self._name}
        live.cluster(self.cluster).always(**arguments)


class Eventually(StateCheck):
    """Waits until it holds."""

    verb, may_follow_test = "eventually", True
    within: Seconds = 30

    def play(self, live: Handles) -> None:
        live.cluster(self.cluster).eventually(within=self.within, **self.arguments)


class Consistently(StateCheck):
    """Must hold now and after every change in that time."""

    verb, may_follow_test = "consistently", True
    for_: Seconds

    def play(self, live: Handles) -> None:
        live.cluster(self.cluster).consistently(for_=self.for_, **self.arguments)


class Settle(Step):
    """Waits until the controllers have come to rest."""

    verb, may_follow_test, may_be_bare = "settle", True, True
    quiet: Seconds = 1
    within: Seconds = 30

    def play(self, live: Handles) -> None:
        live.lab.settle(quiet=self.quiet, within=self.within)


class Tally(InNamespace):
    """How many objects of a resource the run has created or deleted so far."""

    verb, may_follow_test = "tally", True
    name: Text | None = None
    resource: Text
    max_created: Whole | None = None
    max_deleted: Whole | None = None
    min_created: Positive | None = None
    allow_empty: bool = False
    skip_orphans: bool = False

    @property
    def _is_explorers(self) -> bool:
        return bool(_EXPLORERS_TALLY.fullmatch(self.name or ""))

    def verify(self, outline: Outline) -> None:
        at("resource", Query.of, outline.cluster(self.cluster), self.resource, self.namespace, None)
        if self.max_created is None and self.max_deleted is None and self.min_created is None:
            raise UsageError("tally needs 'maxCreated' or 'maxDeleted', or 'minCreated'. Add one.")

    def begin(self, live: Handles) -> None:
        """Or it would miss what Kubernetes' own controllers make before anyone else uses the resource."""
        if not self._is_explorers:  # its limits were counted from the resource's first use
            query = Query.of(live.cluster(self.cluster).name, self.resource, self.namespace, None)
            live.run.clusters[query.cluster].try_to_record(query.resources[0])

    def play(self, live: Handles) -> None:
        given: Object = {"allow_empty": self._is_explorers} | self.model_dump(exclude={"cluster"}, exclude_unset=True)
        live.cluster(self.cluster).tally(**given)


class Idle(Step):
    """How many requests the controllers may send in that time."""

    verb, may_follow_test = "idle", True
    name: Text = "idle"
    for_: Seconds
    max_requests: Whole

    def play(self, live: Handles) -> None:
        live.lab.idle(for_=self.for_, max_requests=self.max_requests, name=self.name)
