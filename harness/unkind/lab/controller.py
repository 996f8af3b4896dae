"""The test's handle on a controller."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from unkind.lab.effects import ProcessEffect
from unkind.lab.injection import Injection, checked
from unkind.lab.launch import Launch
from unkind.lab.link import Link
from unkind.lab.run import Run
from unkind.lab.site import Site
from unkind.lab.supervisor import ON_EXIT, Supervisor
from unkind.lab.webhook import Webhook
from unkind.model.calls import MatchFields
from unkind.model.errors import UsageError, suggest
from unkind.model.events import Request
from unkind.model.fault import Fault, Level
from unkind.model.units import Duration, format_seconds, seconds
from unkind.system.process import Process

if TYPE_CHECKING:
    from unkind.lab.cluster import Cluster

_STAMP = re.compile(r"^ *[0-9]+\.[0-9]{3} ", re.MULTILINE)


class Controller:
    """Any executable, run on this machine against a cluster. Made by `Lab.controller`."""

    def __init__(
        self,
        run: Run,
        site: Site,
        name: str,
        launch: Launch,
        on_exit: str = "fail",
        service_account: str | None = None,
    ) -> None:
        if on_exit not in ON_EXIT:
            raise UsageError(f"on_exit cannot be '{on_exit}'. {suggest(on_exit, ON_EXIT)}")
        self._run, self._site, self._launch = run, site, launch
        self.name = name
        self._service_account = service_account
        self._supervisor = Supervisor(run, name, self._spawn, on_exit)
        self._link = Link(run, site, name, name, self._supervisor.restart)
        self._links = {site.name: self._link}
        self._webhook: Webhook | None = None
        self.kubeconfig: Path = self._link.kubeconfig
        run.controllers[name] = self._supervisor
        run.expected_to_work.add(name)
        run.first_cleanup.callback(self._supervisor.close)

    @property
    def pid(self) -> int | None:
        """None while it is not running."""
        return self._supervisor.pid

    @property
    def log(self) -> str:
        """What it has printed so far, through all its restarts."""
        return _STAMP.sub("", self._supervisor.log.read_text(errors="replace"))

    def start(self) -> None:
        self._supervisor.start()

    def stop(self) -> None:
        """SIGTERM, and SIGKILL if it is still there ten seconds later."""
        self._supervisor.end(graceful=True)

    def kill(self) -> None:
        self._supervisor.end(graceful=False)

    def restart(self) -> None:
        """SIGKILL, then a new start."""
        self._supervisor.restart()

    def wait_for_exit(self, *, within: Duration = "30s", check: str | None = None) -> int:
        """Returns its exit code. It is a check like `eventually`, and `check` is its name."""
        supervisor, referee = self._supervisor, self._run.referee
        supervisor.is_exit_awaited = True
        try:
            referee.wait(lambda: supervisor.exit_code is not None, seconds(within))
            if (code := supervisor.exit_code) is None:
                expected = f"{self.name} exits within {format_seconds(seconds(within))}"
                referee.time_out(check or f"{self.name} exits", expected, "it is still running")
            supervisor.explain_exit()
            return code
        finally:
            supervisor.is_exit_awaited = False

    def inject(self, fault: Fault, name: str | None = None) -> Injection:
        """A fault of any level, on its process or on its traffic to its own cluster."""
        if checked(fault).level is not Level.PROCESS:
            return self._link.inject(fault, name)
        supervisor = self._supervisor

        def thaw() -> None:
            supervisor.set_frozen(False)

        if fault.kind == "kill":
            effect = ProcessEffect(fault, lambda: supervisor.end(graceful=False), supervisor.revive)
        else:
            effect = ProcessEffect(fault, lambda: supervisor.set_frozen(True), thaw)
        return Injection(self._run, self.name, fault, effect, self._link._route, name)

    def requests(self, **match: Unpack[MatchFields]) -> list[Request]:
        """Its recorded requests to its own cluster that match, oldest first."""
        return self._link.requests(**match)

    def wait_for_request(
        self, *, within: Duration = "30s", check: str | None = None, **match: Unpack[MatchFields]
    ) -> Request:
        """Until the apiserver has granted such a request since the controller last started."""
        return self._link.wait_for_request(within=within, check=check, **match)

    def link(self, cluster: "Cluster") -> Link:
        """Its own way to another cluster. Hand it the link's kubeconfig."""
        if cluster.name not in self._links:
            target = f"{self.name}/{cluster.name}"
            self._links[cluster.name] = Link(self._run, cluster._site, self.name, target, self._supervisor.restart)
        return self._links[cluster.name]

    def webhook(self, *, port: int | None = None, cert_dir: str | os.PathLike[str] | None = None) -> Webhook:
        """Prepares its admission webhook, with a free port and a private folder unless it insists on its own."""
        if self._webhook is None:
            if self._supervisor.is_running:
                raise UsageError("A webhook must be prepared before its controller starts. Pass start=False.")
            folder = None if cert_dir is None else self._launch.cwd / cert_dir
            hook = self._webhook = Webhook(self._run, self._site, self.name, self._link._route, port, folder)
            self._launch.env |= {
                "UNKIND_WEBHOOK_PORT": str(hook.port),
                "UNKIND_WEBHOOK_CERT_DIR": str(hook.cert_dir),
            }
        return self._webhook

    def _spawn(self, output: int) -> Process:
        if self._service_account and not self._link._route.identity:  # only now: the test may have just made it
            self._link._route.identity = token = self._site.client.token_for(self._service_account)
            self._run.journal.redactor.remember(token)
        environment = self._launch.environment(self.kubeconfig)
        return Process(self._launch.arguments(environment), output=output, env=environment, cwd=self._launch.cwd)
