"""Makes one worker's copy of a workload, and its Job, agree with the manager."""

from ..runtime.client import ApiError, Client, ignoring
from ..runtime.informer import Informer
from ..runtime.objects import JOBS, Key, Object, Resource, key_of, uid_of
from .api import (
    CLUSTER_LABEL,
    ORIGIN_LABEL,
    ORIGIN_UID_LABEL,
    WORKLOADS,
    placed_on,
    true_condition,
    with_condition,
)


def ownership_labels(origin: str, cluster: str) -> dict[str, str]:
    return {ORIGIN_LABEL: origin, CLUSTER_LABEL: cluster}


def made_for(workload: Object, obj: Object) -> bool:
    """False for what an earlier workload of the same name left behind."""
    return bool(obj["metadata"]["labels"].get(ORIGIN_UID_LABEL) == uid_of(workload))


class Mirror:
    def __init__(self, client: Client, labels: dict[str, str], copies: Informer, jobs: Informer) -> None:
        self._client = client
        self._labels = labels
        self._copies = copies
        self._jobs = jobs

    def sync(self, key: Key, workload: Object | None) -> None:
        """Take one step. Its watch event brings the next."""
        if workload and placed_on(workload) not in (None, self._labels[CLUSTER_LABEL]):
            workload = None
        copy, job = self._copies.get(key), self._jobs.get(key)
        # The Job goes first, because the copy is what holds its quota.
        for resource, obj in ((JOBS, job), (WORKLOADS, copy)):
            if obj and not (workload and made_for(workload, obj)):
                with ignoring(404):
                    self._client.delete(resource, key, uid=uid_of(obj))
                return
        if workload is None or true_condition(workload, "Finished"):
            return
        if copy is None:
            self._create(WORKLOADS, workload, workload["spec"])
        elif true_condition(copy, "Admitted") and not true_condition(copy, "Finished"):
            if job:
                self._report_outcome(copy, job)
            elif placed_on(workload):
                self._start_job(workload, copy)

    def _start_job(self, workload: Object, copy: Object) -> None:
        # A Job that removed itself before its outcome was read would run again.
        spec = {field: value for field, value in copy["spec"]["job"].items() if field != "ttlSecondsAfterFinished"}
        try:
            self._create(JOBS, workload, spec)
        except ApiError as error:
            if error.status not in (400, 422):
                raise
            self._finish(copy, "InvalidJob", str(error))

    def _report_outcome(self, copy: Object, job: Object) -> None:
        if true_condition(job, "Complete"):
            self._finish(copy, "Succeeded")
        elif failure := true_condition(job, "Failed"):
            self._finish(copy, "Failed", failure.get("message", ""))

    def _finish(self, copy: Object, reason: str, message: str = "") -> None:
        self._client.update(WORKLOADS, with_condition(copy, "Finished", True, reason, message), "status")

    def _create(self, resource: Resource, workload: Object, spec: Object) -> None:
        metadata = key_of(workload)._asdict() | {"labels": self._labels | {ORIGIN_UID_LABEL: uid_of(workload)}}
        obj = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": spec}
        self._client.create(resource, obj)
