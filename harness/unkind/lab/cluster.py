"""The test's handle on a cluster."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

from unkind.checks.blindness import refuse_blind
from unkind.checks.check import Check, Mode
from unkind.checks.conditions import Expectations, Test, condition
from unkind.checks.limits import Tally, born_orphans
from unkind.checks.replay import Query, Replay
from unkind.clusters.plane import CLIENT_COMPONENTS, CONTROLLER_MANAGER
from unkind.clusters.volumes import default_class
from unkind.kube.client import in_apply_order
from unkind.kube.eviction import evict_pod, refusing_budget
from unkind.kube.manifests import Source, read_manifests
from unkind.kube.resize import resize_pod
from unkind.lab.component import Component
from unkind.lab.controller import Controller
from unkind.lab.pacing import reads, waits, writes
from unkind.model.errors import ApiError, UsageError
from unkind.model.events import Change, CheckEvent
from unkind.model.objects import Object, Selector
from unkind.model.text import show
from unkind.model.units import Duration, format_seconds, seconds
from unkind.model.verdict import Verdict
from unkind.run.containers import PodContainers
from unkind.run.judge import advance
from unkind.run.parts import verify_component
from unkind.run.run import Run
from unkind.run.witness import LiveWitness


class Cluster:
    """Made by `Lab.cluster`. Its own requests go straight to the apiserver, and meet no fault.

    An object is named as in "pod/web-0", and a resource as in "pods", in any spelling that kubectl accepts.
    The namespace defaults to "default"; lists and checks take "*" for all.
    """

    def __init__(self, run: Run, name: str) -> None:
        self._run, self._recorded = run, run.clusters[name]
        self._witness = LiveWitness(self._recorded)
        self.name: str = name
        self.backend: str = self._recorded.backend

    @cached_property
    def version(self) -> str:
        return self._recorded.version

    @cached_property
    def kubeconfig(self) -> Path:
        return self._recorded.plane.kubeconfig

    @cached_property
    def kubectl(self) -> Path:
        """A kubectl that matches the cluster's version. Run it as a controller, or give it `kubeconfig`."""
        return self._recorded.kubectl

    @cached_property
    def nodes(self) -> list[str]:
        return list(self._recorded.plane.node_names)

    def apply(self, *sources: Source, namespace: str | None = None) -> list[Object]:
        """Creates or updates the objects in dicts, files and folders, and returns them as stored."""
        self._run.ingredients.update(Path(each).absolute() for each in sources if isinstance(each, str | os.PathLike))
        return self._apply(in_apply_order([obj for source in sources for obj in read_manifests(source)]), namespace)

    @writes
    def create(self, obj: Mapping[str, Any], *, namespace: str | None = None) -> Object:
        """Unlike `apply`, it fails if the object exists, and it accepts generateName."""
        return self._write("create", self._recorded.client.create, read_manifests([obj])[0], namespace)

    @reads
    def get(self, reference: str, *, namespace: str | None = None) -> Object:
        return self._recorded.client.get(reference, namespace or "default")

    @writes
    def patch(
        self,
        reference: str,
        patch: Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        namespace: str | None = None,
        subresource: str | None = None,
    ) -> Object:
        """A dict is a merge patch, and a list a JSON patch."""
        body = dict(patch) if isinstance(patch, Mapping) else patch
        client = self._recorded.client
        shown = "" if client.locate(reference)[0].name == "secrets" else f" {show(body, 120)}"
        self._run.step(f"patch {reference}{shown} on {self.name}")
        return client.patch(reference, body, namespace or "default", subresource)

    @writes
    def delete(self, reference: str, *, namespace: str | None = None, grace_period: int | None = None) -> None:
        """Asks for the deletion, dependents included. To wait for it, use `eventually(..., exists=False)`."""
        self._run.step(f"delete {reference} on {self.name}")
        options = {"gracePeriodSeconds": grace_period, "propagationPolicy": "Background"}
        self._recorded.client.delete(reference, namespace or "default", options)

    @writes
    def evict(
        self,
        pod: str,
        *,
        namespace: str | None = None,
        grace_period: int | None = None,
        refused_by: str | None = None,
        check: str | None = None,
    ) -> None:
        """Asks the Eviction API, as a drain does, and does not wait. A budget's refusal is an `ApiError` with 429.

        With `refused_by` it is a check, named by `check`, that the PodDisruptionBudget of that name refuses.
        """
        if refused_by is not None and not (refused_by and isinstance(refused_by, str)):
            raise UsageError(f"'refused_by' is the name of a PodDisruptionBudget, not {refused_by!r}.")
        if check and not refused_by:
            raise UsageError("An eviction is a check only with 'refused_by'. Add that, or leave 'check' out.")
        self._run.step(f"evict {pod} on {self.name}")
        budget, seen = None, "it was evicted"
        try:
            evict_pod(self._recorded.client, pod, namespace or "default", grace_period)
        except ApiError as refusal:
            budget, seen = refusing_budget(refusal), str(refusal)
            self._run.step(seen)
            if not (budget and refused_by):
                raise
        if refused_by:
            expected = f"the budget {refused_by} refuses the eviction of {pod}"
            if budget != refused_by:
                self._run.judge.violate(check or expected, f"  expected: {expected}\n  seen: {seen}")
            self._run.judge.pronounce(CheckEvent(name=check or expected, verdict=Verdict.PASS))

    @writes
    def resize(
        self,
        pod: str,
        *,
        requests: Mapping[str, str] | None = None,
        limits: Mapping[str, str] | None = None,
        container: str | None = None,
        namespace: str | None = None,
    ) -> Object:
        """Changes a running container's resources in place, in the way that this version of Kubernetes wants."""
        resources = {key: dict(value) for key, value in (("requests", requests), ("limits", limits)) if value}
        self._run.step(f"resize {pod} to {show(resources)} on {self.name}")
        return resize_pod(self._recorded.client, pod, namespace or "default", container, resources)

    @writes
    def crash(
        self, pod: str, *, container: str | None = None, exit_code: int = 137, namespace: str | None = None
    ) -> None:
        """Ends a running container, and returns once the pod's status shows that. Its restart policy does the rest."""
        self._run.step(f"crash {container + ' in ' if container else ''}{pod} on {self.name}")
        PodContainers(self._run, self._recorded, pod, namespace or "default").crash(container, exit_code)

    @writes
    def set_ready(self, pod: str, ready: bool, *, container: str | None = None, namespace: str | None = None) -> None:
        """As if its readiness probes failed from now on, or passed again. Only for simulated nodes."""
        self._run.step(f"make {container + ' in ' if container else ''}{pod} {'un' * (not ready)}ready on {self.name}")
        PodContainers(self._run, self._recorded, pod, namespace or "default").set_ready(ready, container)

    def load_image(self, image: str) -> None:
        """Copies an image from this machine's Docker or Podman to the nodes. Simulated nodes need none."""
        self._run.step(f"load the image {image} into {self.name}")
        self._recorded.plane.load_image(image)

    def always(
        self,
        name: str,
        what: str | Sequence[str],
        test: Test | None = None,
        *,
        namespace: str | None = None,
        selector: str | None = None,
        **expected: Unpack[Expectations],
    ) -> None:
        """Must hold now and after every recorded change. The next wait, or the end of the test, raises if not."""
        check = self._check("always", name, Query.of(self.name, what, namespace, selector), test, expected, "")
        self._run.judge.stand(check, self._recorded.drain)

    @waits
    def eventually(
        self,
        what: str | Sequence[str],
        test: Test | None = None,
        *,
        within: Duration = "30s",
        name: str | None = None,
        namespace: str | None = None,
        selector: str | None = None,
        **expected: Unpack[Expectations],
    ) -> Any:
        """Waits until it holds, and returns the object or the list that it held for."""
        query, timeout = Query.of(self.name, what, namespace, selector), seconds(within)
        check = self._check("eventually", name, query, test, expected, f" within {format_seconds(timeout)}")
        self._judge_for(check, timeout)
        state = check.replay.state
        if query.name:
            return next(iter(state[0]), None)
        return state if len(state) > 1 else state[0]

    @waits
    def consistently(
        self,
        what: str | Sequence[str],
        test: Test | None = None,
        *,
        for_: Duration,
        name: str | None = None,
        namespace: str | None = None,
        selector: str | None = None,
        **expected: Unpack[Expectations],
    ) -> None:
        """Must hold now and after every change in the time given."""
        query, length = Query.of(self.name, what, namespace, selector), seconds(for_)
        self._judge_for(
            self._check("consistently", name, query, test, expected, f" for {format_seconds(length)}"), length
        )

    @reads
    def changes(
        self, what: str, *, namespace: str | None = None, selector: str | None = None, allow_empty: bool = False
    ) -> list[Change]:
        """The recorded changes of an object or a resource, up to this moment."""
        query = Query.of(self.name, what, namespace, selector)
        if unknown := self._recorded.try_to_record(query.resources[0]):
            raise unknown
        replay = Replay(self._run.history, query, 0)
        self._recorded.drain(replay.resources)
        if replay.resources and not allow_empty:
            refuse_blind(replay, self._witness)
        return replay.changes()

    @waits
    def tally(
        self,
        resource: str,
        *,
        max_created: int | None = None,
        max_deleted: int | None = None,
        min_created: int | None = None,
        name: str | None = None,
        namespace: str | None = None,
        allow_empty: bool = False,
        skip_orphans: bool = False,
    ) -> None:
        """A check on how many objects have been created, or deleted, so far. It counts from `explore_from_here`."""
        tally = Tally(Query.of(self.name, resource, namespace, None), max_created, max_deleted, min_created)
        name, judge = name or f"tally of {resource}", self._run.judge
        changes = self.changes(resource, namespace=namespace, allow_empty=allow_empty)
        skipped = born_orphans(self._run.history) if skip_orphans else set()
        changes = [change for change in changes if (change.cluster, change.uid) not in skipped]
        if excess := tally.excess([change for change in changes if change.seq > self._run.set_up.ended_at]):
            judge.violate(name, f"  {excess}")
        if not allow_empty and (doubt := tally.doubt(self._run.history, changes)):
            judge.pronounce(CheckEvent(name=name, verdict=Verdict.INCONCLUSIVE, message=f"Check '{name}' {doubt}"))
        judge.pronounce(CheckEvent(name=name, verdict=Verdict.PASS))

    def component(self, name: str) -> Controller | Component:
        """A target for faults.

        "kube-scheduler" and "kube-controller-manager" move behind the proxy, and are then controllers.
        "kube-apiserver", "etcd" and "node/NAME" can be killed and frozen.
        """
        verify_component(self._recorded, name)
        if name in CLIENT_COMPONENTS:
            return Controller(self._run, self._run.component(self._recorded, name))
        return Component(self._run, self._run.targets[f"{self.name}/{name}"])

    @writes
    def _apply(self, objects: list[Object], namespace: str | None) -> list[Object]:
        return [self._write("apply", self._recorded.client.apply, obj, namespace) for obj in objects]

    def _write(
        self, verb: str, write: Callable[[Object, str | None], Object], obj: Object, namespace: str | None
    ) -> Object:
        self._run.step(f"{verb} {obj['kind'].lower()}/{(obj.get('metadata') or {}).get('name', '')} on {self.name}")
        default_class.make_way(self._recorded.client, obj)
        stored = write(obj, namespace)
        default_class.await_successor(self._recorded.client, stored)
        if stored["kind"] == "Namespace" and CONTROLLER_MANAGER not in self._recorded.taken_over:
            self._recorded.client.await_service_account(stored["metadata"]["name"])
        return stored

    def _check(
        self, mode: Mode, name: str | None, query: Query, test: Test | None, expected: Expectations, span: str
    ) -> Check:
        wanted = condition(query, test, expected)
        for spelling in query.resources:
            self._recorded.try_to_record(spelling)  # an unknown one may yet get its CRD
        history = self._run.history
        if resources := Replay(history, query, 0).resources:
            self._recorded.drain(resources)  # so that the check starts from the test's own last write
            if mode == "always" and wanted.accepts_no_value and not wanted.allow_empty:
                self._witness.schema(query.resources[0])  # by the end of the test, the apiserver may be down
        summary = f"{query.describe()}: {wanted.description}"
        self._run.step(f"{mode}{span} {summary}")
        return Check(name or summary, mode, history, query, wanted, len(history.events), span, self._witness)

    def _judge_for(self, check: Check, length: float) -> None:
        judge, drain = self._run.judge, self._recorded.drain

        def probe() -> object:
            if not check.replay.resources:
                for spelling in check.query.resources:
                    self._recorded.try_to_record(spelling)
            return advance(check, drain, catch_up=False)

        has_ended = judge.wait(probe, length) or advance(check, drain, catch_up=True)
        if not has_ended and check.mode == "eventually" and check.replay.resources:
            self._run.settling.overtime(probe)
        if not check.replay.resources:
            unknown = next(filter(None, map(self._recorded.try_to_record, check.query.resources)), None)
            raise unknown or UsageError(f"{check.query.describe()} was served only after the check had ended.")
        result = check.conclude()
        if check.mode == "eventually" and result.verdict == Verdict.FAIL:
            judge.blame_silence()
        judge.pronounce(result)

    # Last, because from here on `list` means this method.
    @reads
    def list(self, resource: str, *, namespace: str | None = None, selector: str | None = None) -> list[Object]:
        Selector.parse(selector)
        return self._recorded.client.select(resource, namespace or "default", selector)
