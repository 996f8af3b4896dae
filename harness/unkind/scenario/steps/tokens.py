"""Steps that replace a controller's token."""

from unkind.lab.link import Link
from unkind.model.spec import Mistake
from unkind.scenario.handles import Handles
from unkind.scenario.keys import Text
from unkind.scenario.outline import Outline
from unkind.scenario.step import Step


class OnToken(Step):
    short = "controller"
    controller: Text
    cluster: Text | None = None  # for a controller, that of one of its links

    def verify(self, outline: Outline) -> None:
        name = self.controller
        home, _ = outline.process(name, self.cluster)
        if (declared := outline.controllers.get(name)) is None:
            return
        if self.cluster and outline.cluster(self.cluster) != home:
            if self.cluster not in declared.links:
                raise Mistake(
                    f"'{name}' has no link to '{self.cluster}'. Give it the cluster under 'links'.", "cluster"
                )
        elif declared.install is not None and name not in outline.started and not outline.has_gaps:
            raise Mistake(f"'{name}' is not installed yet. Add '- start: {name}' before this step.", "controller")

    def link(self, live: Handles) -> Link:
        controller = live.process(self.controller, self.cluster)
        return controller.link(live.cluster(self.cluster)) if self.cluster else controller


class RotateToken(OnToken):
    """Gives a controller, or its link to `cluster`, a new token, and revokes the old ones unless `keepOld`."""

    verb = "rotateToken"
    keep_old: bool = False

    def play(self, live: Handles) -> None:
        self.link(live).rotate_token(keep_old=self.keep_old)


class RevokeOldTokens(OnToken):
    """From now on, a request with any token but its newest gets 401."""

    verb = "revokeOldTokens"

    def play(self, live: Handles) -> None:
        self.link(live).revoke_old_tokens()
