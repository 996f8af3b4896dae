"""What a history is made of. Field names are the keys of history.jsonl, so they never change.

A `resource` is the plural name with its group, as in "pods" or "jobs.batch". The recording of a version
that a check named has that too, as in "widgets.v2.example.com". A `revision` is a resourceVersion as a number.
A `time` counts seconds from the start of the run.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from unkind.model.objects import Object

WEBHOOK_CALL = "call to"  # begins a Step's mark, as in "call to op/webhook: create pods"
# More marks: the end of set-up, the first write of a move, and a wait that needed patience.
START, MOVE, OVERTIME = "explore from here", "move", "overtime"


@dataclass(slots=True, kw_only=True)
class Event:
    type: ClassVar[str]
    seq: int = 0
    time: float = 0.0


@dataclass(slots=True, kw_only=True)
class PayloadEvent(Event):
    """An event with a bulky part, which stays in the file until someone asks for it."""

    load: Callable[[int], Any] = field(default=lambda seq: None, repr=False, compare=False)


@dataclass(slots=True, kw_only=True)
class Change(PayloadEvent):
    """An object as it became. `listed` marks one that was already there when recording began.

    An `echo` is no news: it shows, in another version or by a newer schema, what another change records.
    """

    type = "change"
    cluster: str
    resource: str
    action: str  # ADDED, MODIFIED or DELETED
    namespace: str
    name: str
    uid: str
    revision: int
    listed: bool = False
    echo: bool = False

    @property
    def object(self) -> Object:
        obj: Object = self.load(self.seq)
        return obj

    @property
    def reference(self) -> str:
        return "/".join(filter(None, [self.resource, self.namespace, self.name]))


@dataclass(slots=True, kw_only=True)
class Request(PayloadEvent):
    """A controller's request, recorded once its outcome is known (a watch: once it is open)."""

    type = "request"
    controller: str
    cluster: str
    started: float
    verb: str
    resource: str
    subresource: str
    namespace: str
    name: str
    path: str
    status: int  # what the controller was told; 0 if it got no answer
    upstream_status: int = 0  # what the apiserver said; 0 if it was never asked
    revision: int = 0
    faults: list[str] = field(default_factory=list)

    @property
    def body(self) -> Any:
        return self.load(self.seq)

    @property
    def is_write(self) -> bool:
        return bool(self.resource) and self.verb not in ("get", "list", "watch")

    @property
    def committed(self) -> bool:
        if not (self.is_write and 200 <= self.upstream_status < 300) or "dryRun=" in self.path:
            return False
        return not deletes_dry(self.verb, self.subresource, lambda: self.body)


def deletes_dry(verb: str, subresource: str, body: Callable[[], Any]) -> bool:
    """A deletion or an eviction asks for a dry run in its body, which is read only for those."""
    options = body() if verb.startswith("delete") or subresource == "eviction" else None
    if subresource == "eviction" and isinstance(options, dict):
        options = options.get("deleteOptions")
    return isinstance(options, dict) and bool(options.get("dryRun"))


@dataclass(slots=True, kw_only=True)
class Delivery(Event):
    """A watch event at the moment the proxy passed it on. `watch` is the seq of the watch's Request."""

    type = "delivery"
    watch: int
    action: str  # also BOOKMARK and ERROR
    namespace: str
    name: str
    revision: int


@dataclass(slots=True, kw_only=True)
class FaultEvent(Event):
    type = "fault"
    name: str
    state: str  # injected, fired or healed
    target: str
    detail: str


NEEDED_SIGKILL = "it needed SIGKILL"  # in the detail of a process that was stopped


@dataclass(slots=True, kw_only=True)
class ProcessEvent(Event):
    type = "process"
    controller: str
    state: str  # started, stopped, killed, exited, frozen or thawed
    detail: str = ""
    cluster: str = ""  # the controller's own, which its KUBECONFIG leads to


@dataclass(slots=True, kw_only=True)
class Step(Event):
    """Something that the test did, or a call to a webhook that a request fault has looked at."""

    type = "step"
    text: str
    mark: str = ""  # names a moment that is looked up later; unlike the text, it is never redacted


@dataclass(slots=True, kw_only=True)
class ClusterEvent(Event):
    type = "cluster"
    cluster: str
    backend: str
    kubernetes: str
    nodes: str  # simulated or real


@dataclass(slots=True, kw_only=True)
class Recording(Event):
    """The recorder has listed a resource and follows it. With a `gap`, changes before this were missed.

    It is repeated whenever its version or its names change. One with no names cannot be read at present.
    """

    type = "recording"
    cluster: str
    resource: str
    names: list[str]  # the spellings that mean it
    namespaced: bool
    revision: int
    gap: str = ""
    version: str = ""  # in which it is read from here on
    instead_of: str = ""  # the preferred version, while that cannot be read
    echo: bool = False  # of a version that a check named, beside the resource's own recording


@dataclass(slots=True, kw_only=True)
class CheckEvent(Event):
    type = "check"
    name: str
    verdict: str
    message: str = ""
    change: int | None = None  # seq of the first offending change
    timed_out: bool = False  # then `change` is only the last one that it saw
    expected: bool = False  # a violation that the test asked for


@dataclass(slots=True, kw_only=True)
class Outcome(Event):
    """The last event of a run that ended in an orderly way."""

    type = "outcome"
    verdict: str
    message: str


EVENT_TYPES: dict[str, type[Event]] = {
    kind.type: kind
    for kind in (
        Change,
        Request,
        Delivery,
        FaultEvent,
        ProcessEvent,
        Step,
        ClusterEvent,
        Recording,
        CheckEvent,
        Outcome,
    )
}
