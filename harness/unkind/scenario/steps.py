"""Each step of a scenario: checked now, and turned into a call for later."""

import re
from collections.abc import Callable
from typing import Any, cast

from unkind import faults
from unkind.checks.conditions import Expectations, condition
from unkind.checks.quiet import requests_since
from unkind.checks.replay import Query
from unkind.faults.fault import Fault
from unkind.faults.fault import fault_of as described
from unkind.kube.manifests import read_manifests
from unkind.model.calls import Match
from unkind.model.errors import UsageError, suggest
from unkind.model.events import CheckEvent
from unkind.model.jsonpath import JsonPath
from unkind.model.objects import Object, Selector, split_reference
from unkind.model.spec import Mistake
from unkind.model.units import seconds
from unkind.model.verdict import Verdict
from unkind.scenario.cast import Cast, Stage, as_text, reading

Action = Callable[[Stage], object]
# The tallies of findings are known by their names: the oldest have no allowEmpty.
_EXPLORERS_TALLY = re.compile(r"too many \S+ .*(created|deleted)")


def fault_of(step: Object) -> Fault:
    return described({key: value for key, value in step.items() if key not in ("name", "target", "cluster")})


class Steps:
    """Reads the steps in order, so that it knows what has been started and injected before each."""

    def __init__(self, cast: Cast) -> None:
        self._cast = cast
        self._faults: dict[str, Fault] = {}
        self._running: set[tuple[str, str]] = set()
        self._always: set[tuple[str, str]] = set()
        self._tallied: list[Query] = []
        self._has_read_a_step = False
        self.started: set[str] = set()

    def read(self, verb: str, value: Any) -> Action:
        action = self._read(verb, value)
        if self._has_read_a_step:
            return action
        self._has_read_a_step = True

        def begin(stage: Stage) -> None:
            # Or a tally would miss what Kubernetes' own controllers make before anyone else uses the resource.
            for query in self._tallied:
                stage.run.clusters[query.cluster].try_to_record(query.resources[0])
            action(stage)

        return begin

    def _read(self, verb: str, value: Any) -> Action:
        if verb in ("start", "stop", "restart"):
            return self._lifecycle(verb, _expanded(value, "controller"))
        if verb in ("heal", "release", "drop"):
            return self._on_injection(verb, value)
        if verb in ("always", "eventually", "consistently"):
            return self._check(verb, value)
        action: Action = getattr(self, f"_{verb.lower()}")(value)
        return action

    def _apply(self, value: Any) -> Action:
        step = value if isinstance(value, dict) and "from" in value else {"from": value}
        cluster, objects = self._cast.cluster(step), self._objects(step)
        return lambda stage: stage.clusters[cluster].apply(objects, namespace=step.get("namespace"))

    def _patch(self, step: Object) -> Action:
        cluster, reference = self._cast.cluster(step), _one_object(step)
        patch = step[_one_of(step, "merge", "json")]
        options = {"namespace": step.get("namespace"), "subresource": step.get("subresource")}
        return lambda stage: stage.clusters[cluster].patch(reference, patch, **options)

    def _delete(self, value: Any) -> Action:
        step = _expanded(value, "object")
        cluster, reference = self._cast.cluster(step), _one_object(step)
        options = {"namespace": step.get("namespace"), "grace_period": step.get("gracePeriod")}
        return lambda stage: stage.clusters[cluster].delete(reference, **options)

    def _resize(self, step: Object) -> Action:
        cluster, reference = self._cast.cluster(step), _one_object(step)
        sizes: Object = {
            key: {r: as_text(v) for r, v in step[key].items()} for key in ("requests", "limits") if key in step
        }
        if not sizes:
            raise UsageError("resize needs 'requests' or 'limits'. Add one.")
        options: Object = {"container": step.get("container"), "namespace": step.get("namespace"), **sizes}
        return lambda stage: stage.clusters[cluster].resize(reference, **options)

    def _loadimage(self, value: Any) -> Action:
        step = _expanded(value, "image")
        cluster = self._cast.cluster(step)
        return lambda stage: stage.clusters[cluster].load_image(step["image"])

    def _lifecycle(self, verb: str, step: Object) -> Action:
        process = self._process(step)
        if verb == "start" and process in self._running:
            raise UsageError(f"'{process[1]}' is already running here. Use restart, or stop it first.")
        if verb == "stop":
            self._running.discard(process)
        else:
            self._running.add(process)
            self.started.add(process[1])
        return lambda stage: getattr(stage.process(*process), verb)()

    def _register(self, step: Object) -> Action:
        name, objects = self._process(step)[1], self._objects(step)
        reading("controller", self._cast.target, {"target": f"{name}/webhook"})
        return lambda stage: stage.controllers[name].webhook().register(objects)

    def _inject(self, step: Object) -> Action:
        name: str = step.get("name") or step["fault"]
        if name in self._faults:
            raise Mistake((f"There already is a fault named '{name}'. Give each its own 'name'."), "name")
        self._faults[name] = faults.hold_request()  # so that one mistake here is not reported at each later use
        fault = self._faults[name] = fault_of(step)
        find, sort = self._cast.target(step)
        reading("target", fault.verify_aim, sort, step["target"])

        def inject(stage: Stage) -> None:
            stage.injections[name] = find(stage).inject(fault, name)

        return inject

    def _await(self, value: Any) -> Action:
        step = _expanded(value, "fault")
        within = step.get("within", "30s")
        if _one_of(step, "fault", "controller") == "fault":
            _refuse(step, ("request", "cluster", "name"), "a fault")
            name = self._injected(step["fault"])
            return lambda stage: stage.injections[name].wait(within, times=step.get("times", 1))
        _refuse(step, ("times",), "a request")
        process, match = self._process(step), step.get("request", {})
        reading("request", Match.of, match)
        return lambda stage: stage.process(*process).wait_for_request(within=within, check=step.get("name"), **match)

    def _on_injection(self, verb: str, name: str) -> Action:
        fault = self._faults[self._injected(name)]
        if verb != "heal":
            fault.verify_letting_go(verb)
        return lambda stage: getattr(stage.injections[name], verb)()

    def _check(self, mode: str, step: Object) -> Action:
        cluster, key = self._cast.cluster(step), _one_of(step, "object", "resource")
        what = _one_object(step) if key == "object" else step["resource"]
        reading("selector", Selector.parse, step.get("selector"))
        if "path" in step:
            reading("path", JsonPath, step["path"])
        if "equals" in step and step["equals"] is None and not step.get("allowEmpty"):
            raise Mistake(
                (
                    "'equals' is empty, which holds wherever the path leads nowhere. Give a value, in quotes if it "
                    "begins with '#'. For an absent field, write 'exists: false'."
                ),
                "equals",
            )
        renamed = {"equals": "equals", "exists": "exists", "count": "count", "allowEmpty": "allow_empty"}
        expected = cast(Expectations, {new: step[old] for old, new in renamed.items() if old in step})
        query = reading(key, Query.of, cluster, what, step.get("namespace"), step.get("selector"))
        wanted = condition(query, step.get("path"), expected)
        options: Object = {"namespace": step.get("namespace"), "selector": step.get("selector"), **expected}
        if mode == "always":
            name = step.get("name", f"{query.describe()}: {wanted.description}")
            if (cluster, name) in self._always:
                raise Mistake((f"There already is an 'always' check named '{name}'. Give each its own name."), "name")
            self._always.add((cluster, name))
            return lambda stage: stage.clusters[cluster].always(name, what, step.get("path"), **options)
        options |= {"for_": step["for"]} if mode == "consistently" else {"within": step.get("within", "30s")}
        return lambda stage: getattr(stage.clusters[cluster], mode)(
            what, step.get("path"), name=step.get("name"), **options
        )

    def _settle(self, step: Object | None) -> Action:
        return lambda stage: stage.lab.settle(**step or {})

    def _tally(self, step: Object) -> Action:
        cluster = self._cast.cluster(step)
        limits = {
            action: step[key] for action, key in (("ADDED", "maxCreated"), ("DELETED", "maxDeleted")) if key in step
        }
        if not limits:
            raise UsageError("tally needs 'maxCreated' or 'maxDeleted'. Add one.")
        name = step.get("name", f"tally of {step['resource']}")
        query = reading("resource", Query.of, cluster, step["resource"], step.get("namespace"), None)
        is_explorers = bool(_EXPLORERS_TALLY.fullmatch(name))
        allow_empty = step.get("allowEmpty", is_explorers)
        if not is_explorers:  # its limits were counted from the resource's first use
            self._tallied.append(query)

        def tally(stage: Stage) -> None:
            kube = stage.clusters[cluster]
            changes = kube.changes(step["resource"], namespace=step.get("namespace"), allow_empty=allow_empty)
            if not changes and not allow_empty and limits.get("ADDED") != 0:
                message = (
                    f"Check '{name}' saw no object, so it proves nothing: there never was any of "
                    f"{query.describe()}. Check the resource and namespace, or set allowEmpty."
                )
                stage.run.judge.pronounce(CheckEvent(name=name, verdict=Verdict.INCONCLUSIVE, message=message))
            names = {action: [c.name for c in changes if c.action == action and not c.listed] for action in limits}
            excess = [
                f"{action} {names[action]}, of at most {most}"
                for action, most in limits.items()
                if len(names[action]) > most
            ]
            stage.lab.check(name, not excess, "; ".join(excess))

        return tally

    def _idle(self, step: Object) -> Action:
        def idle(stage: Stage) -> None:
            run = stage.run
            began = run.journal.now()
            run.judge.wait(lambda: False, seconds(step["for"]))
            sent = requests_since(run.history, began)
            message = f"{len(sent)} requests in {step['for']}, such as {sent[-1].verb} {sent[-1].path}" if sent else ""
            stage.lab.check(step.get("name", "idle"), len(sent) <= step["maxRequests"], message)

        return idle

    def _process(self, step: Object) -> tuple[str, str]:
        process = self._cast.process(step)
        if process[1] not in self._cast.controllers and process[1] not in self.started:
            self._running.add(process)  # a component runs from the beginning
            self.started.add(process[1])
        return process

    def _injected(self, name: str) -> str:
        if name not in self._faults:
            hint = suggest(name, self._faults) if self._faults else "Inject it first."
            raise UsageError(f"No fault named '{name}' is injected before this step. {hint}")
        return name

    def _objects(self, step: Object) -> list[Object]:
        sources = step["from"] if isinstance(step["from"], list) else [step["from"]]
        located = (self._cast.folder / source if isinstance(source, str) else source for source in sources)
        return [obj for source in located for obj in reading("from", read_manifests, source)]


def _expanded(value: Any, key: str) -> Object:
    return {key: value} if isinstance(value, str) else value


def _one_of(step: Object, first: str, second: str) -> str:
    if (first in step) == (second in step):
        raise UsageError(f"This needs either '{first}' or '{second}'. Give exactly one.")
    return first if first in step else second


def _refuse(step: Object, keys: tuple[str, ...], what: str) -> None:
    for key in step.keys() & set(keys):
        raise Mistake((f"Awaiting {what} takes no '{key}'. Remove it."), key)


def _one_object(step: Object) -> str:
    reference: str = step["object"]
    if reading("object", split_reference, reference)[1] is None:
        raise Mistake((f"'{reference}' names no single object. Write it as in '{reference}/NAME'."), "object")
    return reference
