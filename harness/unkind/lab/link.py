"""A controller's faultable way to one cluster: Toxiproxy, then the API proxy."""

import asyncio
import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Unpack

from unkind.checks.requests import selects
from unkind.kube.connection import write_kubeconfig
from unkind.lab.effects import ProxyEffect, TcpEffect
from unkind.lab.injection import Effect, Injection, checked
from unkind.lab.run import Run
from unkind.lab.site import Site
from unkind.links import TcpLink
from unkind.model.calls import Call, Match, MatchFields
from unkind.model.errors import UsageError
from unkind.model.events import CheckEvent, ProcessEvent, Recording, Request
from unkind.model.fault import Fault, Level
from unkind.model.units import Duration, format_seconds, seconds
from unkind.model.verdict import Verdict
from unkind.proxy.exchange import serve
from unkind.proxy.route import Route
from unkind.system.ports import LOOPBACK


class Link:
    """Made by `Controller.link`. Whoever uses `kubeconfig` reaches the cluster through this link's faults."""

    def __init__(self, run: Run, site: Site, controller: str, target: str, crash: Callable[[], None]) -> None:
        self._run, self._site, self._controller, self._target = run, site, controller, target
        workshop = run.workshop
        self._route = route = Route(
            controller,
            site.name,
            site.plane.connection,
            site.recorder,
            run.journal,
            run.calm.delays,
            site.plane.version,
            lambda: asyncio.to_thread(crash),
        )
        address = run.background.run(route.start(workshop.tls, functools.partial(serve, route)))
        run.calm.writes_in_flight.append(lambda: route.writes_in_flight)
        self._tcp = open_tcp_link(run, address, LOOPBACK)
        # The route closes first: the other way round, requests that a toxic has kept would be let through.
        run.cleanup.callback(lambda: run.background.run(route.close()))
        folder = Path(tempfile.mkdtemp(prefix=f"{controller}-", dir=run.private))
        server = f"https://{self._tcp.port.address}"
        self.kubeconfig = write_kubeconfig(folder / "config", server, workshop.authority.certificate, route.token)
        run.targets[controller, site.name] = target
        run.on_link(target, self)

    def inject(self, fault: Fault, name: str | None = None) -> Injection:
        """A TCP, request or watch fault."""
        if checked(fault).level is Level.PROCESS:
            raise UsageError(f"A link has no process to {fault.kind}. Inject it into the controller or a component.")
        if fault.level is Level.TCP:
            effect: Effect = TcpEffect(fault, self._tcp, self._route.traffic)
        else:
            effect = ProxyEffect(self._run, fault, self._route, self._site)
        return Injection(self._run, self._target, fault, effect, self._route, name)

    def requests(self, **match: Unpack[MatchFields]) -> list[Request]:
        """The recorded requests that match, oldest first."""
        pattern = Match.of(match)
        if pattern.selector:
            self._site.drain()  # the labels of a deleted or patched object are in its recording
        found = [request for request in self._run.history.of(Request) if self._selects(pattern, request)]
        if not found and pattern.resource and "." not in pattern.resource and not self._is_known(pattern.resource):
            self._site.client.discovery.named(pattern.resource)  # a misspelling would pass for "it never did"
        return found

    def wait_for_request(
        self, *, within: Duration = "30s", check: str | None = None, **match: Unpack[MatchFields]
    ) -> Request:
        """Until the apiserver has granted such a request (with `nth`, that many) since the controller last started.

        It is a check like `eventually`, and `check` is its name.
        """
        pattern, history = Match.of(match), self._run.history
        starts = (e for e in history.of(ProcessEvent) if e.controller == self._controller and e.state == "started")
        since = max((event.time for event in starts), default=0.0)
        recorded, read, found = history.of(Request), 0, list[Request]()

        def probe() -> Request | None:
            nonlocal read
            news = recorded[read:]
            read += len(news)
            found.extend(r for r in news if r.started >= since and self._is_granted(pattern, r))
            wanted = pattern.nth or pattern.times or 1
            return found[wanted - 1] if len(found) >= wanted else None

        request = self._run.referee.wait(probe, seconds(within))
        name = check or f"{self._controller} sends {pattern.describe() or 'a request'}"
        if request is None:
            latest = [f"{r.verb} {r.path} -> {r.status}" for r in self.requests()[-3:]] or ["no request at all"]
            expected = f"{self._controller} is granted {pattern.describe() or 'a request'}"
            self._run.referee.time_out(name, f"{expected} within {format_seconds(seconds(within))}", "; ".join(latest))
        elif check:
            self._run.referee.pronounce(CheckEvent(name=name, verdict=Verdict.PASS))
        return request

    def _is_known(self, spelling: str) -> bool:
        return any(spelling.lower() in recording.names for recording in self._run.history.of(Recording))

    def _is_granted(self, pattern: Match, request: Request) -> bool:
        if not (0 < request.status < 400 and self._selects(pattern, request)):
            return False
        return pattern.wants_dry_runs or not (request.is_write and Call.of(request, with_body=True).is_dry_run)

    def _selects(self, pattern: Match, request: Request) -> bool:
        if (request.controller, request.cluster) != (self._controller, self._site.name):
            return False
        spellings = self._site.plane.discovery.spellings_of(request.resource)
        return selects(self._run.history, pattern, request, spellings)


def open_tcp_link(run: Run, upstream: str, host: str) -> TcpLink:
    server = run.workshop.toxiproxy()
    if server.check not in run.referee.watchdogs:
        run.referee.watchdogs.append(server.check)
    link = TcpLink(server, upstream, host)
    run.cleanup.callback(link.close)
    return link
