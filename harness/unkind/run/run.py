"""The life of one run: its clusters and controllers, its verdict and its end."""

import functools
import shutil
from collections.abc import Callable
from pathlib import Path

from unkind.checks.audit import doubts, idle_controllers
from unkind.checks.logins import tested_by_login
from unkind.clusters import elections
from unkind.clusters.plane import ClusterSpec
from unkind.model.calls import RecordedMatch
from unkind.model.errors import HarnessError, Inconclusive, UnkindError, UsageError, Violation
from unkind.model.events import START, CheckEvent, Outcome, Step
from unkind.model.verdict import Verdict, worst
from unkind.run.cluster import RecordedCluster
from unkind.run.context import RunContext
from unkind.run.controller import ManagedController
from unkind.run.install.installation import Installation
from unkind.run.moves import Moves
from unkind.run.parts import add_parts
from unkind.run.set_up import SetUp
from unkind.run.shared import SharedResources
from unkind.runners.host import HostRunner
from unkind.system.host import MIB, lack_of_room

Finding = tuple[Verdict, str]
_QUIET_AFTER_SET_UP = 1.5  # longer than the second for which many controllers batch their work
_QUIET_AFTER_START, _LONGEST_REST = 0.3, 10.0


class Run(RunContext):
    def __init__(self, shared: SharedResources, name: str, out: Path, command: str) -> None:
        super().__init__(shared, name, out, command)
        self.clusters: dict[str, RecordedCluster] = {}
        self.controllers: dict[str, ManagedController] = {}
        self.installs: dict[str, Installation] = {}
        self._findings: list[Finding] = []
        self._is_closed = False
        self.targets.add_the_rest = self._ready_clusters
        self.settling.running = self._running
        self.moves, self.set_up = Moves(self), SetUp(self)
        self.after_set_up: list[Callable[[], None]] = []

    def add_cluster(self, name: str, spec: ClusterSpec, *, await_boot: bool = False) -> RecordedCluster:
        """Unless it is told to wait, a boot that fails is raised by the first use, or else in the verdict."""
        cluster = RecordedCluster(self, name, spec, tuple(self.clusters.values()))
        cluster.on_ready = functools.partial(add_parts, self, cluster, is_first=not self.clusters)
        cluster.before_first_use = functools.partial(self._ready_clusters, but_for_installs=True)
        try:
            if not cluster.is_ours:
                cluster.make_ready()
            elif await_boot:
                cluster.await_boot()
        except BaseException:
            cluster.cancel()
            raise
        self.clusters[name] = cluster
        return cluster

    def component(self, cluster: RecordedCluster, component: str) -> ManagedController:
        """kube-scheduler or kube-controller-manager, moved behind the proxy the first time that it is asked for."""
        if component not in cluster.taken_over:
            plane = cluster.plane
            name = f"{component}-{cluster.name}" if component in self.controllers else component
            runner = HostRunner(plane.component_command(component, "$(KUBECONFIG)"), {"GOGC": "400"}, plane.folder)
            controller = self.controllers[name] = ManagedController(self, cluster, name, runner)
            cluster.taken_over[component], self.expected_to_work[name] = name, [name]
            plane.kill(component)
            elections.vacate(plane, component)
            controller.supervisor.start()
            controller.way.requests.wait_for(RecordedMatch(verb=("watch",), resource="pods"), 60, None)
            elections.await_leader(plane, component)
        return self.controllers[cluster.taken_over[component]]

    def settle(self, quiet: float, timeout: float) -> None:
        self.step("settle")
        self.settling.settle(quiet, timeout)

    def explore_from_here(self) -> None:
        if self.set_up.is_over:
            raise UsageError("Exploring begins at one point, and this is the second. Remove one of them.")
        self.moves.count_anew()
        self._ready_clusters()
        self.settling.rest(_QUIET_AFTER_START if self.set_up.is_reused else _QUIET_AFTER_SET_UP, _LONGEST_REST)
        self.set_up.end(self.clusters)
        for cluster in self.clusters.values():
            cluster.drain()
        self.journal.add(start := Step(text=START, mark=START))
        self.set_up.ended_at = start.seq
        while self.after_set_up:
            self.after_set_up.pop(0)()

    def finish(self, error: BaseException | None) -> Outcome:
        """Judges the run, given how the test itself ended, and then ends it."""
        try:
            self.give_verdict(error)
        finally:
            self.close()
        assert self.outcome is not None
        return self.outcome

    def give_verdict(self, error: BaseException | None) -> Outcome:
        """Gives the verdict on the test. Its clusters and controllers stay, for its fixtures to tidy up with."""
        findings = [] if error is None else [_finding(error)]
        try:
            if error is None or isinstance(error, Exception):
                findings += self._conclude(ran_to_the_end=error is None)
        except BaseException as interruption:
            findings.append(_finding(interruption))
            raise
        finally:
            outcome = self._add(findings)
        return outcome

    def amend(self, error: BaseException) -> Outcome:
        """Adds a failure that did not end the test: that of a subtest, or of a fixture's teardown."""
        return self._add([_finding(error)])

    def release(self) -> None:
        """Ends the controllers, and gives the clusters back."""
        if self.is_closing:
            return
        self.is_closing = True
        for timer in tuple(self._timers):
            timer.cancel()
            timer.join()
        try:
            with self.last_cleanup, self.cleanup, self.first_cleanup:
                self.before_release.close()
        except (UnkindError, OSError) as error:
            self._add([(Verdict.ERROR, f"The clean-up failed: {error}")])

    def close(self) -> None:
        """Writes the results. The verdict is then final."""
        if self._is_closed:
            return
        self._is_closed = True
        try:
            self.release()
        finally:
            self.journal.add(self._add([]))
            self.journal.close()
            shutil.rmtree(self.private, ignore_errors=True)
            self._write_results()

    def _running(self) -> dict[str, list[str]]:
        alive = {name for name, each in tuple(self.controllers.items()) if each.supervisor.is_running}
        replicas = {name: sorted(alive.intersection(each)) for name, each in tuple(self.expected_to_work.items())}
        return {name: each for name, each in replicas.items() if each}

    def _ready_clusters(self, *, but_for_installs: bool = False) -> None:
        """All at one time, or a cluster's start could fall into a span that the test is timing."""
        for cluster in tuple(self.clusters.values()):
            if not (but_for_installs and cluster.may_reuse_definitions):
                cluster.make_ready()

    def _conclude(self, *, ran_to_the_end: bool) -> list[Finding]:
        findings: list[Finding] = []
        try:
            if ran_to_the_end:
                self._ready_clusters()
            for cluster in self.clusters.values():
                cluster.raise_known_failure()
            self.judge.check_harness()
            if ran_to_the_end:
                try:
                    self.moves.conclude()
                    self.settling.await_delayed()
                except (Violation, Inconclusive) as error:
                    findings.append(_finding(error))
            self.before_verdict.close()
            self.judge.conclude()
            self.judge.check_harness()
        except UnkindError as error:
            return [*findings, _finding(error)]
        checks = [check for check in self.history.of(CheckEvent) if check.verdict != Verdict.PASS]
        findings += [(Verdict(check.verdict), check.message) for check in checks if not check.expected]
        if ran_to_the_end:  # otherwise it is no wonder that a fault did not fire
            tested = tested_by_login(self.history)
            expected = {name: each for name, each in self.expected_to_work.items() if tested.isdisjoint(each)}
            idle = idle_controllers(self.history, expected)
            findings += [(Verdict.INCONCLUSIVE, doubt) for doubt in (*idle, *doubts(self.history))]
        return findings

    def _add(self, findings: list[Finding]) -> Outcome:
        if findings:  # a controller that fails on a full disk is not to blame
            folders = {"output folder": self.directory.path, "TMPDIR": self.private}
            complaints = (lack_of_room(folder, MIB, setting) for setting, folder in folders.items())
            self._findings += [*findings, *((Verdict.ERROR, complaint) for complaint in complaints if complaint)]
        self.outcome = _outcome(self._findings)
        return self.outcome

    def _write_results(self) -> None:
        try:
            self.directory.write_results()
        except OSError as error:
            message = f"Cannot write the results to {self.directory.path}: {error.strerror}. Free some space there."
            self._add([(Verdict.ERROR, message)])
        finally:
            self.directory.close()


def verdict_of(error: BaseException) -> Verdict:
    if isinstance(error, AssertionError):
        return Verdict.FAIL
    return Verdict.INCONCLUSIVE if isinstance(error, Inconclusive) else Verdict.ERROR


def as_exception(outcome: Outcome, history_checks: list[CheckEvent]) -> UnkindError:
    if outcome.verdict == Verdict.FAIL:
        violated = (check.name for check in history_checks if check.verdict == Verdict.FAIL and not check.expected)
        return Violation(next(violated, ""), outcome.message)
    return (Inconclusive if outcome.verdict == Verdict.INCONCLUSIVE else HarnessError)(outcome.message)


def _finding(error: BaseException) -> Finding:
    if isinstance(error, KeyboardInterrupt | SystemExit):
        return Verdict.ERROR, "The run was interrupted."
    return verdict_of(error), str(error) if isinstance(error, UnkindError) else f"{type(error).__name__}: {error}"


def _outcome(findings: list[Finding]) -> Outcome:
    verdict = worst(verdict for verdict, _ in findings)
    decisive_first = sorted(findings, key=lambda finding: finding[0] != verdict)
    return Outcome(verdict=verdict, message="\n\n".join(dict.fromkeys(message for _, message in decisive_first)))
