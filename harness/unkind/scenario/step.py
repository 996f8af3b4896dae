"""What all steps have in common."""

from typing import Any, ClassVar, Self

from unkind.model.errors import UsageError, suggest
from unkind.model.spec import Mistake
from unkind.scenario.handles import Handles
from unkind.scenario.keys import Keys
from unkind.scenario.outline import Outline

STEPS: dict[str, type["Step"]] = {}


class Step(Keys):
    """Its fields are its keys, and its docstring is what editors show."""

    verb: ClassVar[str]
    short: ClassVar[str | None] = None  # the key whose value may be written in place of the mapping
    is_only_short: ClassVar[bool] = False
    may_be_bare: ClassVar[bool] = False  # as in '- settle:'
    may_precede_test: ClassVar[bool] = False
    may_follow_test: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "verb" in vars(cls):
            STEPS[cls.verb] = cls

    def verify(self, outline: Outline) -> None:
        """Refuses what is wrong without a cluster, and notes in the outline what later steps need to know."""

    def begin(self, live: Handles) -> None:
        """Called before the scenario's first step."""

    def play(self, live: Handles) -> None:
        raise NotImplementedError

    @classmethod
    def read(cls, value: Any) -> Self:
        if cls.short and (cls.is_only_short or not isinstance(value, dict)):
            value = {cls.short: value}
        return cls.of({} if value is None and cls.may_be_bare else value)

    def one_of(self, first: str, second: str) -> str:
        given = {name.rstrip("_") for name in self.model_fields_set} & {first, second}
        if len(given) != 1:
            raise UsageError(f"This needs either '{first}' or '{second}'. Give exactly one.")
        return given.pop()


def verb_of(item: Any) -> str:
    for key in item if isinstance(item, dict) else ():
        if key not in STEPS:
            raise Mistake(f"There is no step '{key}'. {suggest(key, STEPS)}", key)
    if not isinstance(item, dict) or len(item) != 1:
        raise UsageError("A step is one key and its value, as in '- settle: {}'. Begin each with its own '-'.")
    return str(*item)
