"""Steps that inject a fault, wait for it and end it."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field, PlainValidator, model_validator

from unkind.clusters.plane import CLIENT_COMPONENTS
from unkind.faults.fault import KINDS, Fault, fault_of
from unkind.faults.target import Sort, Target
from unkind.lab.injection import Injection
from unkind.model.calls import RecordedMatch
from unkind.model.spec import Mistake, Seconds, read_by
from unkind.run.parts import verify_component
from unkind.run.targets import sort_of
from unkind.scenario.handles import Handles
from unkind.scenario.keys import EMPTY, Keys, Positive, Scalar, Text, at
from unkind.scenario.outline import Outline
from unkind.scenario.step import Step


def _filled(given: Any, *place: str, blank: str = "subresource") -> Any:
    """Python may pass None for what it leaves out. In YAML that is a forgotten value, which would match anything."""
    for key, value in given.items() if isinstance(given, dict) else ():
        if value is None or (value == "" and key != blank):
            raise Mistake(EMPTY.format(key), *place, key)
        if key in ("match", "when"):
            _filled(value, key)
    return given


class _Reply(Keys):
    """Python makes text of any value here. In YAML, one of another type is a mistake."""

    headers: dict[str, Scalar] | None = None
    body: Annotated[str, read_by(lambda body: "" if isinstance(body, dict) else body)] = ""


class Inject(Step):
    """A fault, with its own settings, on a target."""

    verb, may_precede_test = "inject", True
    name: Text | None = None
    fault: Annotated[Fault, PlainValidator(lambda fault: fault)]  # made by `_gather_fault`
    target: Text = Field(
        description="A controller, CONTROLLER/webhook, CONTROLLER/CLUSTER, kube-controller-manager, kube-scheduler, "
        "kube-apiserver, etcd, node or node/NAME."
    )
    cluster: Text | None = Field(None, description="For a target that is a part of a cluster.")
    move: Positive | None = Field(None, description="It is injected just before that move of the test.")
    through_move: Positive | None = Field(
        None, description="It is healed after that move, and the waits from 'move' up to there are passed over."
    )

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*super().known_keys(), *(key for kind in KINDS.values() for key in kind.known_keys())]

    @model_validator(mode="before")
    @classmethod
    def _gather_fault(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        keys = [field.alias or key for key, field in cls.model_fields.items()]
        own = {key: value for key, value in given.items() if key in keys and key != "fault"}
        rest = {key: value for key, value in given.items() if key not in own}
        _Reply.of({key: rest[key] for key in _Reply.known_keys() if key in rest})
        return {**own, "fault": fault_of(_filled(rest, blank="body"))} if "fault" in given else own

    @property
    def fault_name(self) -> str:
        return self.name or self.fault.kind

    @property
    def target_name(self) -> str:
        """Among the run's targets."""
        return f"{self.cluster}/{self.target}" if self.cluster and sort_of(self.target) is Sort.PART else self.target

    def verify(self, outline: Outline) -> None:
        if self.fault_name in outline.faults:
            raise Mistake(f"There already is a fault named '{self.fault_name}'. Give each its own 'name'.", "name")
        outline.faults[self.fault_name] = self.fault
        if self.through_move and not (self.move and self.move <= self.through_move):
            raise Mistake("'throughMove' needs a 'move' that is no later than it.", "throughMove")
        if self.move:
            outline.by_move.add(self.fault_name)
        at("target", self.fault.verify_aim, outline.target(self.target, self.cluster), self.target)

    def play(self, live: Handles) -> None:
        self.when_due(live, lambda: self._inject(live))

    def when_due(self, live: Handles, inject: Callable[[], None]) -> None:
        if not self.move:
            return inject()
        live.run.moves.before(self.move, inject)
        if self.through_move:
            live.run.moves.hurry(self.move, self.through_move, lambda: self._heal(live))
        return None

    def _heal(self, live: Handles) -> None:
        if injection := live.injections.get(self.fault_name):
            injection.heal()

    def _inject(self, live: Handles) -> None:
        name = self.target_name
        if self.target in CLIENT_COMPONENTS:
            name = live.process(self.target, self.cluster).name
        elif sort_of(self.target) is Sort.PART:
            cluster = live.cluster(self.cluster).name
            verify_component(live.run.clusters[cluster], self.target)
            name = f"{cluster}/{self.target}"
        self.strike(live, live.run.targets[name])

    def strike(self, live: Handles, target: Target) -> None:
        live.injections[self.fault_name] = Injection(live.run, target, self.fault, self.fault_name)


class Await(Step):
    """A fault, until it has fired; or a controller's request, until it is granted or gets the `status` asked for."""

    verb, short = "await", "fault"
    fault: Text | None = None
    times: Positive = 1
    controller: Text | None = None
    cluster: Text | None = None
    request: Annotated[RecordedMatch, read_by(_filled)] = RecordedMatch()
    name: Text | None = None
    within: Seconds = 30

    def verify(self, outline: Outline) -> None:
        is_fault = self.one_of("fault", "controller") == "fault"
        for key in sorted(self.model_fields_set & ({"request", "cluster", "name"} if is_fault else {"times"})):
            raise Mistake(f"Awaiting a {'fault' if is_fault else 'request'} takes no '{key}'. Remove it.", key)
        if self.fault:
            outline.injected(self.fault)
        elif self.controller:
            outline.process(self.controller, self.cluster)

    def play(self, live: Handles) -> None:
        if self.fault:
            live.injections[self.fault].wait(self.within, times=self.times)
        elif self.controller:
            process = live.process(self.controller, self.cluster)
            process.wait_for_request(within=self.within, check=self.name, **self.request.given)


class OnInjection(Step):
    short, is_only_short = "fault", True
    fault: Text

    def verify(self, outline: Outline) -> None:
        if fault := outline.injected(self.fault):
            fault.verify_letting_go(self.verb)


class Heal(OnInjection):
    """Ends the fault of that name."""

    verb, may_follow_test = "heal", True

    def verify(self, outline: Outline) -> None:
        outline.injected(self.fault)

    def play(self, live: Handles) -> None:
        live.injections[self.fault].heal()


class Release(OnInjection):
    """Lets what the fault of that name holds go on."""

    verb = "release"

    def play(self, live: Handles) -> None:
        live.injections[self.fault].release()


class Drop(OnInjection):
    """Closes the connections of the requests that the fault of that name holds."""

    verb = "drop"

    def play(self, live: Handles) -> None:
        live.injections[self.fault].drop()
