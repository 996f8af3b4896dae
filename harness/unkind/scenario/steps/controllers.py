"""Steps that run a controller, or a pytest test."""

from unkind.model.errors import UsageError
from unkind.run.targets import WEBHOOK
from unkind.scenario.handles import Handles
from unkind.scenario.keys import Text
from unkind.scenario.outline import Outline
from unkind.scenario.step import Step
from unkind.scenario.steps.objects import WithManifests


class OnProcess(Step):
    short = "controller"
    controller: Text
    cluster: Text | None = None

    def verify(self, outline: Outline) -> None:
        outline.running.add(outline.process(self.controller, self.cluster))
        outline.started.add(self.controller)


class Start(OnProcess):
    """A controller, kube-controller-manager or kube-scheduler."""

    verb = "start"

    def verify(self, outline: Outline) -> None:
        if outline.process(self.controller, self.cluster) in outline.running and not outline.has_gaps:
            raise UsageError(f"'{self.controller}' is already running here. Use restart, or stop it first.")
        super().verify(outline)

    def play(self, live: Handles) -> None:
        live.process(self.controller, self.cluster).start()


class Stop(OnProcess):
    """SIGTERM, and SIGKILL if it is still there ten seconds later."""

    verb = "stop"

    def verify(self, outline: Outline) -> None:
        outline.running.discard(outline.process(self.controller, self.cluster))

    def play(self, live: Handles) -> None:
        live.process(self.controller, self.cluster).stop()


class Restart(OnProcess):
    """SIGKILL, then a new start."""

    verb = "restart"

    def play(self, live: Handles) -> None:
        live.process(self.controller, self.cluster).restart()


class Register(WithManifests):
    """Webhook configurations, to be pointed at the controller."""

    verb = "register"
    controller: Text

    def verify(self, outline: Outline) -> None:
        outline.process(self.controller, None)
        super().verify(outline)
        outline.target(f"{self.controller}/{WEBHOOK}", None, "controller")

    def play(self, live: Handles) -> None:
        live.process(self.controller).webhook().register(self._objects)


class RunTest(Step):
    """A pytest test, as FILE.py::NAME. It is pytest that plays this step."""

    verb, short, is_only_short = "test", "test", True
    test: Text
