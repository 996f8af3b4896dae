"""What all faults have in common, and what one keeps while it is in force."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from pydantic import model_validator

from unkind.faults.counting import Occurrences
from unkind.faults.target import Sort, Target
from unkind.model.calls import Match
from unkind.model.delays import Delays
from unkind.model.errors import UsageError, suggest
from unkind.model.spec import Mistake, Seconds, Spec
from unkind.model.units import format_seconds

if TYPE_CHECKING:  # a test module imports the faults on any platform, and these need Linux
    from unkind.system.background import Background

T = TypeVar("T")
KINDS: dict[str, type["Fault"]] = {}
_COMMON = ("match", "when", "for_")


@dataclass
class Armed:
    """One injection on one target. A fault's `arm` says here how it is healed, and how it lets go."""

    name: str
    target: Target
    fire: Callable[[str], None]
    occurrences: Occurrences
    delays: Delays
    background: "Background"
    on_heal: list[Callable[[], object]] = field(default_factory=list)  # run from the last to the first
    on_let_go: list[Callable[[bool], None]] = field(default_factory=list)  # each is told whether it passes


class Fault(Spec):
    """Made by the functions in `unkind.faults`. One fault can be injected any number of times."""

    kind: ClassVar[str]
    sorts: ClassVar[tuple[Sort, ...]]  # of the targets that it may be aimed at
    slows: ClassVar[bool] = False  # what it meets arrives late
    holds: ClassVar[bool] = False  # what it meets arrives when it is healed
    lets_go: ClassVar[tuple[str, ...]] = ()  # of "release" and "drop"

    match: Match = Match()
    when: Match | None = None  # it stays dormant until the controller sends such a request
    for_: Seconds | None = None  # it heals itself this long after it first fired

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    def arm(self, armed: Armed) -> None:
        """Brings it about. Called on a thread that may block."""
        raise NotImplementedError

    def verify_aim(self, sort: Sort, target: str) -> None:
        if sort not in self.sorts or (self.when and sort is Sort.PART):
            raise UsageError(f"{target} takes only {sort.value}. Inject {self.kind} into a controller.")

    def verify_target(self, target: Target) -> None:
        """Refuses, before anything is injected, what only the live target can tell."""
        self.verify_aim(target.sort, target.name)

    def verify_letting_go(self, verb: str) -> None:
        if verb not in self.lets_go:
            raise UsageError(f"{self.kind} holds nothing to {verb}. Heal it instead.")

    def verify_match(self) -> None:
        for key in self.match.given:
            raise Mistake(f"{self.kind} does not look at requests, so it cannot match on '{key}'. Use 'when'.", "match")

    def describe(self) -> str:
        words = [self.kind]
        for key in self.settings():
            if value := getattr(self, key):
                words.append(f"{key}={format_seconds(value) if isinstance(value, float) else value}")
        if self.match.given:
            words.append(f"on {self.match.describe()}")
        if self.when:
            words.append(f"when {self.when.describe()}")
        if self.for_ is not None:
            words.append(f"for {format_seconds(self.for_)}")
        return " ".join(words)

    def document(self) -> dict[str, Any]:
        """Its keys in a scenario's `inject` step."""
        fields = type(self).model_fields
        values = {
            fields[key].alias or key: getattr(self, key) for key in fields if getattr(self, key) != fields[key].default
        }
        return {"fault": self.kind, **{key: _written(value) for key, value in values.items()}}

    @classmethod
    def settings(cls) -> list[str]:
        return [key for key in cls.model_fields if key not in _COMMON]

    @classmethod
    def unknown_key(cls, key: str, known: list[str]) -> str:
        return f"{cls.kind} takes no '{key}'. " + (suggest(key, cls.settings()) if cls.settings() else "Remove it.")

    @model_validator(mode="after")
    def _verify(self) -> Self:
        if self.when and self.when.times:
            raise Mistake(
                "'when' sets a fault off once, so it takes no 'times'. Use 'nth' to pick the request.", "when"
            )
        self.verify_match()
        return self


def fault_of(document: dict[str, Any]) -> Fault:
    """The reverse of `Fault.document`."""
    if not isinstance(kind := document.get("fault"), str) or kind not in KINDS:
        raise Mistake(f"{kind!r} is not a known fault. {suggest(kind, KINDS)}", "fault")
    settings = {key: value for key, value in document.items() if key != "fault"}
    for key, each in KINDS[kind].model_fields.items():
        if each.is_required() and key not in settings:
            raise Mistake(f"{kind} needs a '{key}'. Add it.", "fault")
    return KINDS[kind].of(settings)


def having(part: T | None) -> T:
    """A part of a target, which `verify_aim` has made sure of."""
    assert part is not None
    return part


def _written(value: Any) -> Any:
    return value.given if isinstance(value, Match) else format_seconds(value) if isinstance(value, float) else value
