"""One controller's recorded requests to one cluster: finding them, and waiting for them."""

from unkind.checks.logins import login
from unkind.checks.requests import selects
from unkind.model.calls import Call, RecordedMatch
from unkind.model.events import CheckEvent, ProcessEvent, Recording, Request
from unkind.model.units import format_seconds
from unkind.model.verdict import Verdict
from unkind.run.cluster import RecordedCluster
from unkind.run.context import RunContext


class RequestLog:
    def __init__(self, run: RunContext, cluster: RecordedCluster, controller: str, replicas: list[str]) -> None:
        self._run, self._cluster, self._controller, self._replicas = run, cluster, controller, replicas

    def matching(self, pattern: RecordedMatch) -> list[Request]:
        if pattern.selector:
            self._cluster.drain()  # the labels of a deleted or patched object are in its recording
        found = [request for request in self._run.history.of(Request) if self._selects(pattern, request)]
        if not found and pattern.resource and "." not in pattern.resource and not self._is_known(pattern.resource):
            self._cluster.client.discovery.named(pattern.resource)  # a misspelling would pass for "it never did"
        return found

    def wait_for(self, pattern: RecordedMatch, timeout: float, check: str | None) -> Request:
        history = self._run.history
        since = {event.controller: event.time for event in history.of(ProcessEvent) if event.state == "started"}
        recorded, read, found = history.of(Request), 0, list[Request]()

        def probe() -> Request | None:
            nonlocal read
            news = recorded[read:]
            read += len(news)
            found.extend(r for r in news if r.started >= since.get(r.controller, 0) and self._is_awaited(pattern, r))
            wanted = pattern.nth or pattern.times or 1
            return found[wanted - 1] if len(found) >= wanted else None

        request = self._run.judge.wait(probe, timeout) or self._run.settling.overtime(probe)
        name = check or f"{self._controller} sends {pattern.describe() or 'a request'}"
        if request is None:
            latest = [f"{r.verb} {r.path} -> {r.status}" for r in self.matching(RecordedMatch())[-3:]] or [
                "no request at all"
            ]
            outcome = "sends" if pattern.status else "is granted"
            expected = f"{self._controller} {outcome} {pattern.describe() or 'a request'}"
            self._run.judge.time_out(name, f"{expected} within {format_seconds(timeout)}", "; ".join(latest))
        elif check:
            self._run.judge.pronounce(CheckEvent(name=name, verdict=Verdict.PASS))
        if step := login(history, request, name):
            self._run.journal.add(step)
        return request

    def _is_known(self, spelling: str) -> bool:
        return any(spelling.lower() in recording.names for recording in self._run.history.of(Recording))

    def _is_awaited(self, pattern: RecordedMatch, request: Request) -> bool:
        if not ((pattern.status or 0 < request.status < 400) and self._selects(pattern, request)):
            return False
        return pattern.wants_dry_runs or not (request.is_write and Call.of(request, with_body=True).is_dry_run)

    def _selects(self, pattern: RecordedMatch, request: Request) -> bool:
        if request.controller not in self._replicas or request.cluster != self._cluster.name:
            return False
        if not pattern.selects_status(request.status):
            return False
        spellings = self._cluster.plane.discovery.spellings_of(request.resource)
        return selects(self._run.history, pattern, request, spellings)
