"""Steps for `unkind explore` and its findings."""

from unkind.model.errors import UsageError
from unkind.model.spec import Seconds
from unkind.scenario.handles import Handles
from unkind.scenario.outline import Outline
from unkind.scenario.step import Step


class ExploreFromHere(Step):
    """What came before is set-up, which exploring neither strikes nor repeats. Before a test: its explore_from_here."""

    verb, may_be_bare, may_precede_test = "exploreFromHere", True, True

    def verify(self, outline: Outline) -> None:
        if outline.is_set_up:
            raise UsageError("Exploring begins at one point, and this is the second. Remove one of them.")
        outline.is_set_up = True

    def play(self, live: Handles) -> None:
        live.lab.explore_from_here()


class Patience(Step):
    """From here on, a wait fails only once the controllers have also been at rest for so long."""

    verb, short, is_only_short, may_precede_test = "patience", "quiet", True, True
    quiet: Seconds

    def play(self, live: Handles) -> None:
        live.run.settling.patience = self.quiet
