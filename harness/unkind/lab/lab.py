"""The test's handle on a run."""

import itertools
import os
import re
import shlex
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from unkind.checks.functions import always_true
from unkind.checks.limits import excess_requests, verify_limit
from unkind.clusters.flags import digest_of_files, read_flags
from unkind.clusters.node_loss import heartbeat_for, with_node_timeout
from unkind.clusters.plane import ClusterSpec
from unkind.kube.manifests import Source
from unkind.kube.sources import Values
from unkind.lab.cluster import Cluster
from unkind.lab.controller import Controller
from unkind.lab.operator import Operator
from unkind.lab.pacing import waits
from unkind.model.errors import Inconclusive, NeedsRealKubelet, UsageError
from unkind.model.events import CheckEvent, Outcome
from unkind.model.units import Duration, format_seconds, quantity, seconds
from unkind.model.verdict import Verdict
from unkind.run.controller import Entrance, ManagedController
from unkind.run.install.installation import Installation
from unkind.run.install.manifests import Edit, Release
from unkind.run.install.workloads import Command, commands_of
from unkind.run.run import Run
from unkind.runners.host import HostRunner
from unkind.runners.in_cluster import InClusterRunner
from unkind.runners.runner import Runner
from unkind.settings import existing_file
from unkind.system.ports import LOOPBACK
from unkind.tools.catalog import kubernetes_version

NAME = re.compile(r"[A-Za-z0-9][-A-Za-z0-9_.]{0,62}")


class Lab:
    """One run, given to a test by the `lab` fixture. Everything that it makes ends with the test."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.out: Path = run.directory.path
        self.kubernetes: str = run.shared.settings.kubernetes

    def cluster(
        self,
        name: str | None = None,
        *,
        nodes: int = 1,
        kubernetes: str | None = None,
        feature_gates: Mapping[str, bool] | None = None,
        capacity: Mapping[str, str | int] | None = None,
        real_kubelet: bool = False,
        kind_config: str | os.PathLike[str] | None = None,
        flags: Mapping[str, Sequence[str]] | None = None,
        node_timeout: Duration | None = None,
    ) -> Cluster:
        """A clean cluster. It starts in the background, beside any others, and its first use waits for it.

        `capacity` replaces what each node offers of a resource, and so needs simulated nodes. With `real_kubelet`,
        the test is skipped where nodes are simulated. `kind_config` is your own file for the kind back end.
        `flags` has a list for kube-apiserver, kube-controller-manager or kube-scheduler. With `node_timeout`, such as
        "10s", a lost node's pods are evicted in that time.
        """
        name = _new_name("cluster", name, "main", self._run.clusters)
        if type(nodes) is not int or nodes < 0:
            raise UsageError(f"'nodes' is a whole number from 0 up, not {nodes!r}.")
        for amount in (capacity or {}).values():
            quantity(amount)
        shared, version = self._run.shared, kubernetes_version(kubernetes or self.kubernetes)
        if shared.settings.backend == "existing" and (kubernetes or feature_gates):
            raise UsageError("unkind cannot choose the version or gates of an existing cluster. Use local or kind.")
        if shared.settings.backend == "existing" and (flags or node_timeout is not None):
            raise UsageError("unkind cannot set the flags or node timeout of an existing cluster. Use local or kind.")
        backend = shared.backends.for_cluster(version, simulated=bool(capacity), real=real_kubelet)
        all_flags = with_node_timeout(read_flags({} if flags is None else flags, Path(), backend), node_timeout)
        spec = ClusterSpec(
            backend=backend,
            kubernetes=version,
            kind_config=existing_file(kind_config) if kind_config else shared.settings.kind_config,
            nodes=nodes,
            feature_gates=tuple(sorted((feature_gates or {}).items())),
            capacity={resource: str(amount) for resource, amount in (capacity or {}).items()},
            flags=all_flags,
            flag_files=digest_of_files(all_flags),
            heartbeat=heartbeat_for(all_flags, nodes),
            node_timeout=None if node_timeout is None else seconds(node_timeout),
        )
        # Only a boot can tell whether these arguments are good.
        cluster = self._run.add_cluster(
            name, spec, await_boot=bool(kubernetes or feature_gates or kind_config or flags)
        )
        if kubernetes and not f"{cluster.version}.".startswith(f"{kubernetes.strip().removeprefix('v')}."):
            raise UsageError(
                f"The test asks for Kubernetes {kubernetes}, but {cluster.version} runs. "
                "Unset UNKIND_BIN_DIR and UNKIND_KUBE_APISERVER, or take the image out of the kind configuration."
            )
        return Cluster(self._run, name)

    def controller(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        cluster: Cluster,
        *,
        name: str | None = None,
        env: Mapping[str, object] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        service_account: str | None = None,
        on_exit: str = "fail",
        start: bool = True,
        allow_idle: bool = False,
        in_cluster: bool = False,
    ) -> Controller:
        """Runs an executable whose KUBECONFIG leads to `cluster` through Toxiproxy and the API proxy.

        It is an administrator unless `service_account` names one, as "NAME" or "NAMESPACE/NAME". If it exits by
        itself with an error, the check "NAME-stays-up" is violated, unless `on_exit` is "restart" or "ignore".
        If it never gets to work the run is inconclusive, unless `allow_idle` says that the test is about that.
        With `in_cluster` it has a pod's credentials and a network of its own, in place of KUBECONFIG.
        """
        if not isinstance(cluster, Cluster):
            raise UsageError(f"A controller runs against a cluster from lab.cluster(), not {cluster!r}.")
        words = shlex.split(command) if isinstance(command, str) else [str(word) for word in command]
        host = HostRunner(words, {key: str(value) for key, value in (env or {}).items()}, Path(cwd or ".").absolute())
        host.verify()
        name = _new_name("controller", name, "controller", self._run.controllers)
        run, recorded = self._run, self._run.clusters[cluster.name]
        run.ingredients.update(host.files())
        runner: Runner = host
        entrance = None
        if in_cluster:
            runner = InClusterRunner(
                host,
                folder=Path(tempfile.mkdtemp(prefix=f"{name}-", dir=run.private)),
                background=run.background,
                service_address=recorded.service_address(),
                on_failure=run.journal.fail,
                hostname=name,
            )
            entrance = Entrance.for_pods(run, recorded, LOOPBACK)
        run.controllers[name] = ManagedController(run, recorded, name, runner, on_exit, service_account, entrance)
        controller = Controller(self._run, self._run.controllers[name])
        if not allow_idle:
            self._run.expected_to_work[name] = [name]
        if start:
            controller.start()
        return controller

    def install(
        self,
        source: Source,
        cluster: Cluster,
        *,
        command: Command | None = None,
        namespace: str | None = None,
        values: Values | None = None,
        edit: Edit | None = None,
        name: str | None = None,
        env: Mapping[str, object] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        on_exit: str = "fail",
        start: bool = True,
        within: Duration = "60s",
    ) -> Operator:
        """Installs a Helm chart, a kustomization or plain manifests, and returns when the operator is ready.

        `command` is a program on this machine that takes the place of the container's; without it, the image runs.
        `edit` is called with each object first: it may change it, return another, or return False to leave it out.
        """
        if not isinstance(cluster, Cluster):
            raise UsageError(f"An operator is installed in a cluster from lab.cluster(), not {cluster!r}.")
        run = self._run
        name = _new_name("controller", name, "operator", run.controllers)
        run.installs[name] = Installation(
            run,
            run.clusters[cluster.name],
            name,
            Release(source, commands_of(command), namespace, values, edit),
            run.controllers,
            on_exit=on_exit,
            env={key: str(value) for key, value in (env or {}).items()},
            cwd=Path(cwd or ".").absolute(),
            timeout=seconds(within),
            is_starting=start,
        )
        operator = Operator(run, run.installs[name])
        if start:
            operator.start()
        return operator

    def check(self, name: str, holds: object, message: str = "") -> None:
        """A named check on something outside the cluster, such as a controller's log or its own endpoint."""
        if not isinstance(name, str):
            raise UsageError(f"A check's name comes first, and then what must hold. {name!r} is no name.")
        if reason := always_true(holds):
            raise UsageError(f"Check '{name}' cannot fail: it was given {reason}")
        if not holds:
            self._run.judge.violate(name, f"  {message}" if message else "")
        self._run.judge.pronounce(CheckEvent(name=name, verdict=Verdict.PASS))

    def explore_from_here(self) -> None:
        """What came before is set-up: `unkind explore` gives it no faults, and does not repeat it in each trial.

        It returns when the controllers have come to rest, or after ten seconds.
        """
        self._run.explore_from_here()

    @contextmanager
    def expect_violation(self, check: str) -> Iterator[None]:
        """The block must violate the check of that name, and ends when it does. Anything else still fails."""
        with self._run.judge.expecting(check):
            yield
            self._run.settling.await_delayed()

    @waits
    def settle(self, *, quiet: Duration = "1s", within: Duration = "30s") -> None:
        """Waits until the controllers are connected, no fault delays anything, and nothing has changed for `quiet`."""
        self._run.settle(seconds(quiet), seconds(within))

    @waits
    def idle(self, *, for_: Duration, max_requests: int, name: str = "idle") -> None:
        """A check that the controllers send at most so many requests in that time, Leases and Events aside."""
        verify_limit("max_requests", max_requests)
        length, began = seconds(for_), self._run.journal.now()
        self._run.step(f"idle for {format_seconds(length)}")
        self._run.judge.wait(lambda: False, length)
        excess = excess_requests(self._run.history, began, length, max_requests)
        self.check(name, not excess, excess)


def play(run: Run, test: Callable[[Lab], None]) -> Outcome:
    """One whole run, for callers other than pytest."""
    try:
        test(Lab(run))
    except NeedsRealKubelet as reason:
        return run.finish(Inconclusive(f"It was not run: it {reason}."))
    except Exception as error:
        return run.finish(error)
    except BaseException as interruption:
        run.finish(interruption)
        raise
    return run.finish(None)


def _new_name(what: str, name: str | None, default: str, taken: Mapping[str, object]) -> str:
    if name is None:
        numbered = (f"{default}-{number}" for number in itertools.count(2))
        return next(option for option in itertools.chain([default], numbered) if option not in taken)
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        raise UsageError(f"{name!r} cannot name a {what}. Use letters, digits, '-', '_' and '.'.")
    if name in taken:
        raise UsageError(f"There already is a {what} named '{name}'. Give each its own name.")
    return name
