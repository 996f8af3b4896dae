"""Steps that run a controller, or a pytest test."""

from pydantic import Field

from unkind.lab.operator import Operator
from unkind.model.errors import UsageError
from unkind.model.objects import Object
from unkind.model.spec import Mistake, Seconds
from unkind.model.units import format_seconds
from unkind.run.targets import WEBHOOK
from unkind.scenario.handles import Handles
from unkind.scenario.keys import Text
from unkind.scenario.outline import Outline
from unkind.scenario.release import ReleaseKeys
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
    """A controller, kube-controller-manager or kube-scheduler. The first start of an operator installs it."""

    verb = "start"

    def verify(self, outline: Outline) -> None:
        if outline.process(self.controller, self.cluster) in outline.running and not outline.has_gaps:
            raise UsageError(f"'{self.controller}' is already running here. Use restart, or stop it first.")
        super().verify(outline)

    def play(self, live: Handles) -> None:
        live.process(self.controller, self.cluster).start()


class Stop(OnProcess):
    """SIGTERM, and SIGKILL if it is still there after `within`."""

    verb = "stop"
    within: Seconds = 10
    check: Text | None = Field(None, description="The name of a check that it needs no SIGKILL.")

    def verify(self, outline: Outline) -> None:
        outline.running.discard(outline.process(self.controller, self.cluster))

    def play(self, live: Handles) -> None:
        was_enough = live.process(self.controller, self.cluster).stop(within=self.within)
        if self.check:
            late = f"'{self.controller}' was still there {format_seconds(self.within)} after SIGTERM, and got SIGKILL."
            live.lab.check(self.check, was_enough, late)


class Restart(OnProcess):
    """SIGKILL, then a new start."""

    verb = "restart"

    def play(self, live: Handles) -> None:
        live.process(self.controller, self.cluster).restart()


class Upgrade(ReleaseKeys, Step):
    """Rolls out another source, program or values, and waits until that is ready. The rest stays as it was."""

    verb = "upgrade"
    controller: Text
    within: Seconds = 60
    _arguments: Object

    def verify(self, outline: Outline) -> None:
        name, folder = self.controller, outline.folder
        outline.process(name, None)
        if (declared := outline.controllers.get(name)) is None or declared.install is None:
            raise Mistake(f"Only a controller with 'install' can be upgraded, and '{name}' has none.", "controller")
        if name not in outline.started and not outline.has_gaps:
            raise Mistake(f"'{name}' is not installed yet. Add '- start: {name}' before this step.", "controller")
        self._arguments = self.arguments(folder)
        if not self._arguments:
            raise UsageError("upgrade needs 'install', 'command', 'values' or 'leaveOut'. Add one.")
        self.verify_programs(declared.env, folder / declared.cwd)
        if name in outline.releases:  # or else its own mistake has been reported
            outline.releases[name] = self.verified(outline.releases[name], name, folder, outline.kubernetes(name))

    def play(self, live: Handles) -> None:
        operator = live.process(self.controller)
        assert isinstance(operator, Operator)
        operator.upgrade(**self._arguments, within=self.within)


class Register(WithManifests):
    """Webhook configurations, to be pointed at the controller."""

    verb = "register"
    controller: Text

    def verify(self, outline: Outline) -> None:
        outline.process(self.controller, None)
        if self.controller in outline.releases:
            raise Mistake(f"'{self.controller}' gets its webhooks from 'install'. Use apply for more.", "controller")
        super().verify(outline)
        outline.target(f"{self.controller}/{WEBHOOK}", None, "controller")

    def play(self, live: Handles) -> None:
        live.process(self.controller).webhook().register(self._objects)


class RenewCertificate(Step):
    """Of a controller's webhook, from a new CA unless 'keepCa'. The apiserver then trusts that CA alone."""

    verb, short = "renewCertificate", "controller"
    controller: Text
    keep_ca: bool = False

    def verify(self, outline: Outline) -> None:
        name = self.controller
        outline.process(name, None)
        outline.target(f"{name}/{WEBHOOK}", None, "controller")
        if name in outline.releases and name not in outline.started and not outline.has_gaps:
            raise Mistake(f"'{name}' is not installed yet. Add '- start: {name}' before this step.", "controller")

    def play(self, live: Handles) -> None:
        live.process(self.controller).webhook().renew_certificate(keep_ca=self.keep_ca)


class RunTest(Step):
    """A pytest test, as FILE.py::NAME. It is pytest that plays this step."""

    verb, short, is_only_short = "test", "test", True
    test: Text
