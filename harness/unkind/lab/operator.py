"""The test's handle on an installed operator."""

import os
from dataclasses import replace

from unkind.kube.manifests import Source
from unkind.kube.sources import Values
from unkind.lab.controller import Controller, Named
from unkind.lab.link import Link
from unkind.lab.webhook import Webhook
from unkind.model.errors import UsageError, suggest
from unkind.model.units import Duration, format_seconds, seconds
from unkind.run.credentials import Credentials
from unkind.run.install.installation import Installation
from unkind.run.install.leader import leader
from unkind.run.install.manifests import Edit
from unkind.run.install.workloads import Command, commands_of
from unkind.run.run import Run


class Operator(Controller):
    """Made by `Lab.install`. What is done to it is done to each of its replicas, also to those that come later."""

    def __init__(self, run: Run, installation: Installation) -> None:
        super().__init__(run, installation.replicas.all[0].controller)
        self._installation = installation
        self._target, self._requests = installation.replicas.target, installation.requests

    @property
    def replicas(self) -> list[Controller]:
        """One for each of its pods, to be struck by itself."""
        return [Controller(self._run, each.controller) for each in self._installation.replicas.current()]

    @property
    def pid(self) -> int | None:
        """Of its first replica that runs on this machine."""
        return self._installation.replicas.pid

    @property
    def log(self) -> str:
        """What its replicas have printed so far, one after another."""
        return "".join(Controller(self._run, each.controller).log for each in tuple(self._installation.replicas.all))

    def leader(
        self, workload: str | None = None, *, other_than: Controller | None = None, within: Duration = "60s"
    ) -> Controller:
        """Waits until a replica holds a Lease. With several workloads that elect a leader, name one."""
        run, replicas, timeout = self._run, self._installation.replicas, seconds(within)
        known = {each.name for each in replicas.programs.values()}
        if workload is not None and workload not in known:
            raise UsageError(f"'{self.name}' has no workload '{workload}'. {suggest(workload, known)}")

        def probe() -> str | None:
            names = [each.name for each in tuple(replicas.all) if workload in (None, each.workload)]
            name = leader(run.history, self._installation.cluster.name, names)
            return None if other_than and name == other_than.name else name

        run.step(f"await the leader of {self.name}")
        if not (name := run.judge.wait(probe, timeout) or run.settling.overtime(probe)):
            expected = f"{'another' if other_than else 'a'} replica takes a Lease within {format_seconds(timeout)}"
            run.judge.time_out(f"{self.name} has a leader", expected, "none did; is leader election on?")
        return Controller(run, run.controllers[name])

    def upgrade(
        self,
        source: Source | None = None,
        *,
        command: Command | None = None,
        values: Values | None = None,
        edit: Edit | None = None,
        within: Duration = "60s",
    ) -> None:
        """Rolls out another source or program, and returns when that is ready. What is not given stays as it was."""
        given = {"source": source, "commands": commands_of(command), "values": values, "edit": edit}
        changes = {key: value for key, value in given.items() if value is not None}
        self._installation.upgrade(replace(self._installation.release, **changes), seconds(within))  # type: ignore[arg-type]

    def wait_for_ready(self, *, within: Duration = "60s") -> None:
        """Until its readiness probes pass and its webhooks answer, as after a restart."""
        self._installation.await_ready(seconds(within))

    def start(self) -> None:
        """The first time it installs, and returns when the operator is ready."""
        if not self._installation.is_installed:
            self._installation.start()
        elif all(each.controller.supervisor.is_running for each in self._installation.replicas.current()):
            raise UsageError(f"Controller '{self.name}' is already running. Use restart, or stop it first.")
        else:
            self._installation.replicas.revive()

    def stop(self, *, within: Duration = "10s") -> bool:
        """One replica after another. Returns False if any needed SIGKILL."""
        was_enough = [replica.stop(within=within) for replica in self.replicas]
        return all(was_enough)

    def kill(self) -> None:
        self._installation.replicas.kill()

    def restart(self) -> None:
        if self._installation.is_installed:
            self._installation.replicas.restart()
        else:
            self.start()

    def wait_for_exit(self, *, within: Duration = "30s", check: str | None = None) -> int:
        if len(replicas := self.replicas) > 1:
            raise UsageError(f"'{self.name}' has {len(replicas)} replicas. Wait for the exit of one of them.")
        return replicas[0].wait_for_exit(within=within, check=check)

    def link(self, cluster: Named) -> Link:
        if cluster.name == self._installation.cluster.name:
            return self
        return Link(self._run, self._installation.way_to(self._run.clusters[cluster.name]))

    def webhook(self, *, port: int | None = None, cert_dir: str | os.PathLike[str] | None = None) -> Webhook:
        """The way from the apiserver to its Services, for faults and for renewing its certificate."""
        if port or cert_dir:
            raise UsageError(f"'{self.name}' has its webhook's port and certificate from its manifests. Pass neither.")
        return Webhook(self._run, self._installation.services.target, None, self._installation.renew_certificate)

    def _holders(self) -> list[Credentials]:
        return [each.controller.way.credentials for each in self._installation.replicas.current()]
