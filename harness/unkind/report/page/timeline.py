"""A history as the lanes, marks and details that the scripts draw."""

import heapq
from pathlib import Path
from typing import Any, NamedTuple

from unkind.model import events
from unkind.model.calls import CHATTER
from unkind.model.events import Change, Delivery, Event, FaultEvent, ProcessEvent, Request
from unkind.model.history import History
from unkind.model.text import show
from unkind.report.lateness import Late, LateWrite
from unkind.report.page.excerpts import excerpt
from unkind.report.story import Diff, Story, change_diff

_MOST_DETAILS = 5000
_WIDEST_BODY = 1000
_Detailed = Change | Request | events.CheckEvent | events.Outcome
_ROLES = ("process", "reads", "was shown", "writes")


class Lane(NamedTuple):
    group: str  # test, fault, controller or object
    label: str
    controller: str = ""
    cluster: str = ""


class Mark(NamedTuple):
    lane: Lane
    start: float
    tone: str
    label: str
    resource: str = ""
    name: str = ""


_STEPS, _CHECKS, _SETUP = (Lane("test", label) for label in ("steps", "checks", "recording"))


class Timeline:
    def __init__(self, history: History, story: Story, lateness: dict[int, LateWrite]) -> None:
        self._history, self._story, self._lateness = history, story, lateness
        changes = history.of(Change)
        self._changes = {(c.cluster, c.resource, c.namespace, c.name, c.revision): c for c in changes}
        self._has_clusters = len({change.cluster for change in changes}) > 1
        self._end = history.events[-1].time if history.events else 0.0
        self._diffs: dict[str, Diff] = {}
        failed = sorted((check for check in story.checks if check.verdict == "fail"), key=lambda check: check.expected)
        self._focus: Event | None = failed[0] if failed and (failed[0].timed_out or not story.change) else story.change

    def data(self, logs: Path) -> dict[str, Any]:
        moment = self._focus.time if self._focus else self._end
        marks = {event.seq: mark for event in self._history.events if (mark := self._mark(event))}
        lanes = {lane: index for index, lane in enumerate(self._ordered(marks))}
        strings: dict[str, int] = {}
        rows = [
            [seq, lanes[mark.lane], round(mark.start, 4), round(self._history.events[seq].time, 4)]
            + [strings.setdefault(part, len(strings)) for part in mark[2:]]
            for seq, mark in marks.items()
        ]
        bulky: list[Change | Request] = [
            *self._history.of(Change),
            *(request for request in self._history.of(Request) if request.is_write),
        ]
        near = heapq.nsmallest(_MOST_DETAILS, bulky, key=lambda event: abs(event.time - moment))
        detailed: list[_Detailed] = [
            *near,
            *filter(None, [self._story.change]),
            *(write.request for write in self._story.suspects),
            *self._story.checks,
            *self._history.of(events.Outcome),
        ]
        controllers = sorted({lane.controller for lane in lanes if lane.group == "controller"})
        return {
            "lanes": [lane._asdict() for lane in lanes],
            "strings": list(strings),
            "rows": rows,
            "end": self._end,
            "focus": self._focus and self._focus.seq,
            "suspects": [write.request.seq for write in self._story.suspects],
            "behind": {str(seq): (round(write.behind, 4), write.total) for seq, write in self._lateness.items()},
            "details": {str(event.seq): self._details(event) for event in detailed},
            "diffs": self._diffs,
            "logs": [
                {"controller": name, **excerpt(logs / f"{name}.log", moment)} for name in controllers if "/" not in name
            ],
        }

    def _ordered(self, marks: dict[int, Mark]) -> list[Lane]:
        """The objects of the story come first, and those that change all the time come last."""
        leading = [self._story.change, *(late.true for write in self._story.suspects for late in write.objects)]
        met = dict.fromkeys(mark.lane for mark in marks.values())
        controllers = [lane for lane in met if lane.group == "controller"]
        chatter = {mark.lane for mark in marks.values() if mark.resource in CHATTER}
        ordered = [
            *(lane for lane in (_STEPS, _CHECKS, _SETUP) if lane in met),
            *(lane for lane in met if lane.group == "fault"),
            *sorted(controllers, key=lambda lane: (lane.controller, _ROLES.index(lane.label))),
            *(marks[change.seq].lane for change in leading if change),
            *sorted((lane for lane in met if lane.group == "object"), key=chatter.__contains__),
        ]
        return list(dict.fromkeys(ordered))

    def _mark(self, event: Event) -> Mark | None:
        match event:
            case Change():
                lane = Lane("object", event.reference, cluster=event.cluster * self._has_clusters)
                action = "listed" if event.listed else event.action.lower()
                label = f"{event.reference} {action}, revision {event.revision}"
                return Mark(lane, event.time, action, label, event.resource, event.name)
            case Request():
                return self._request(event)
            case Delivery() if event.action != "BOOKMARK":
                return self._delivery(event)
            case FaultEvent():
                label = f"{event.name} {event.state} on {event.target}" + f": {event.detail}" * bool(event.detail)
                return Mark(Lane("fault", event.name), event.time, event.state, label)
            case ProcessEvent():
                label = f"{event.controller} {event.state}" + f": {event.detail}" * bool(event.detail)
                tone = "up" if event.state in ("started", "thawed") else "down"
                return Mark(Lane("controller", "process", event.controller), event.time, tone, label)
            case events.Step():
                return Mark(_STEPS, event.time, "step", event.text)
            case events.CheckEvent():
                tone = "pass" if event.verdict == "pass" else "fail"
                return Mark(_CHECKS, event.time, tone, f"{event.name}: {event.verdict}")
            case events.Outcome():
                tone = "pass" if event.verdict == "pass" else "fail"
                return Mark(_CHECKS, event.time, tone, f"the run's verdict: {event.verdict}")
            case events.Recording() if event.gap:
                return Mark(_SETUP, event.time, "fail", f"gap in the recording of {event.resource}: {event.gap}")
        return None

    def _request(self, request: Request) -> Mark:
        role = "writes" if request.is_write else "reads"
        what = "/".join(filter(None, [request.resource, request.namespace, request.name, request.subresource]))
        label = f"{request.verb} {what if request.is_write else request.path}: {request.status or 'no answer'}"
        if request.upstream_status not in (0, request.status):
            label += f", though the apiserver said {request.upstream_status}"
        label += f" on {request.cluster}" * self._has_clusters + "".join(f", under {name}" for name in request.faults)
        is_refused = not 0 < request.status < 400
        tone = "faulted" if request.faults else "refused" if is_refused else "write" if request.is_write else "read"
        lane = Lane("controller", role, request.controller)
        return Mark(lane, request.started, tone, label, request.resource, request.name)

    def _delivery(self, delivery: Delivery) -> Mark | None:
        watch = self._history.events[delivery.watch]
        if not isinstance(watch, Request):
            return None
        change = self._changes.get(
            (watch.cluster, watch.resource, delivery.namespace, delivery.name, delivery.revision)
        )
        start = min(max(change.time, watch.started), delivery.time) if change else delivery.time
        what = "/".join(filter(None, [watch.resource, delivery.namespace, delivery.name]))
        label = f"{what} {delivery.action.lower()}, revision {delivery.revision}"
        lane = Lane("controller", "was shown", watch.controller)
        return Mark(
            lane, start, "refused" if delivery.action == "ERROR" else "shown", label, watch.resource, delivery.name
        )

    def _details(self, event: _Detailed) -> dict[str, Any]:
        if isinstance(event, Change):
            return {"diff": self._diff(event, self._history.previous(event))}
        if not isinstance(event, Request):
            return {"text": event.message}
        made = self._changes.get((event.cluster, event.resource, event.namespace, event.name, event.revision))
        write, body = self._lateness.get(event.seq), event.body
        return {
            "text": "" if body is None else show(body, _WIDEST_BODY),
            "made": made.seq if made and event.committed else None,
            "late": [self._late(late, event) for late in write.objects] if write else [],
        }

    def _late(self, late: Late, request: Request) -> dict[str, Any]:
        since = request.started - late.behind
        return {
            "change": late.true.seq,
            "text": late.describe(),
            "diff": self._diff(late.true, late.told) if late.told else None,
            "start": round(since, 4),
            "end": round(self._end if late.shown_after is None else since + late.shown_after, 4),
        }

    def _diff(self, change: Change, previous: Change | None) -> str:
        """A key, since many writes are late for the same news."""
        key = f"{previous.seq if previous else ''}-{change.seq}"
        if key not in self._diffs:
            self._diffs[key] = change_diff(change, previous)
        return key
