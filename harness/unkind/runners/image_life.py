"""The one life of a real pod's container: from the lifting of its gate to the deletion of its pod."""

import contextlib
import os
import threading
from collections.abc import Callable

from unkind.clusters.kind.attendant import Attendant
from unkind.clusters.kind.plane import KindPlane
from unkind.kube.connection import STRATEGIC_PATCH, Unreachable
from unkind.model.errors import ApiError
from unkind.model.objects import Object
from unkind.runners.image_template import GATE, PORT

_KILLED = 137
_PAUSE = 0.05
_PATIENCE = 5


class ImageLife:
    """An `Instance`. It works in a thread, because the pod may wait long for a node, or for the apiserver."""

    pid = None

    def __init__(
        self,
        pod: Object,
        container: str,
        plane: KindPlane,
        port: str,
        output: int,
        before_deletion: Callable[[], None],
        on_failure: Callable[[BaseException], None],
    ) -> None:
        self.pod, self._container, self._plane = pod, container, plane
        self._before_deletion, self._on_failure = before_deletion, on_failure
        self._uid = pod["metadata"]["uid"]
        self._path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
        self.exit_code: int | None = None
        self.is_deleted = False  # by somebody else, or lost with its node: its end is then no crash
        self._lock = threading.Lock()
        self._attendant: Attendant | None = None
        self._is_frozen = False
        self._is_doomed, self._has_ended, self._is_closed = threading.Event(), threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._live, args=[port, os.dup(output)], name="unkind-pod", daemon=True)
        self._thread.start()

    def changed(self, pod: Object, *, exists: bool) -> None:
        self.pod = pod
        if self.exit_code is None and (not exists or "deletionTimestamp" in pod["metadata"]):
            self.is_deleted = True

    def wait(self) -> int | None:
        self._has_ended.wait()
        return self.exit_code

    def stop(self, grace: float) -> bool:
        if grace > 0 and self.exit_code is None:
            # The kubelet signals a deleted pod itself, and many programs take a second SIGTERM for "exit at once".
            self._signal("CONT" if self.is_deleted else "TERM", dooms=True)
            self._has_ended.wait(grace)
        has_ended = self.exit_code is not None
        self.kill()
        return has_ended

    def kill(self) -> None:
        self._signal("KILL", dooms=True)
        self.wait()

    def freeze(self, on: bool) -> None:
        self._is_frozen = on
        self._signal("STOP" if on else "CONT")

    def has_left_orphans(self) -> bool:
        return False

    def close(self) -> None:
        self._is_closed.set()
        self.kill()
        self._thread.join()

    def _signal(self, name: str, *, dooms: bool = False) -> None:
        with self._lock:
            if dooms:
                self._is_doomed.set()
            attendant = self._attendant
        if attendant:
            attendant.signal(name)

    def _live(self, port: str, output: int) -> None:
        code = _KILLED
        try:
            try:
                if self._get_a_node(port):
                    code = self._attend(output)
                self._before_deletion()
            except Exception as error:  # reported before the end is, which it explains
                self._on_failure(error)
            finally:
                self.exit_code = code
                os.close(output)
                self._has_ended.set()
            self._delete()
        except Exception as error:  # nobody awaits this thread
            self._on_failure(error)

    def _get_a_node(self, port: str) -> bool:
        metadata = {"uid": self._uid, "annotations": {PORT: port}}
        lift = {"metadata": metadata, "spec": {"schedulingGates": [{"name": GATE, "$patch": "delete"}]}}
        if self._insist("PATCH", lift, until=self._is_doomed) is None and not self._is_doomed.is_set():
            self.is_deleted = True
        while "nodeName" not in self.pod["spec"]:
            if self.is_deleted or self._is_doomed.wait(_PAUSE / 5):
                self.exit_code = _KILLED
                # Only its deletion settles whether it has got a node meanwhile.
                self.pod = self._delete(until=self._is_doomed) or self.pod
                break
        return "nodeName" in self.pod["spec"]

    def _attend(self, output: int) -> int:
        with self._lock:
            node = self._plane.node(self.pod["spec"]["nodeName"])
            attendant = self._attendant = Attendant(node, self.pod, self._container, output)
            if self._is_doomed.is_set() or self._is_frozen:
                attendant.send("KILL" if self._is_doomed.is_set() else "STOP")
        ending = attendant.follow()
        if ending.with_its_node:
            self.is_deleted = True
        elif not (self._is_doomed.is_set() or self.is_deleted):  # the news of a deletion may be on its way
            with contextlib.suppress(Unreachable):
                now = self._ask("GET", None)
                self.is_deleted |= (
                    not now or now["metadata"]["uid"] != self._uid or "deletionTimestamp" in now["metadata"]
                )
        return ending.code

    def _delete(self, until: threading.Event | None = None) -> Object | None:
        """Its workload then makes a new one, which waits at the gate and knows no back-off."""
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._uid}}
        return self._insist("DELETE", options, until=until or self._is_closed)

    def _insist(self, method: str, body: Object, *, until: threading.Event) -> Object | None:
        """Through an outage, or a webhook that is down. None if the pod is gone, or `until` came first."""
        while True:
            with contextlib.suppress(Unreachable):
                return self._ask(method, body)
            if until.wait(_PAUSE):
                return None

    def _ask(self, method: str, body: Object | None) -> Object | None:
        headers = STRATEGIC_PATCH if method == "PATCH" else None
        try:
            return self._plane.connection.request(method, self._path, body, headers=headers, timeout=_PATIENCE)
        except ApiError as error:
            if error.status in (404, 409) or "metadata.uid" in str(error):  # or another pod has its name now
                return None
            if error.status >= 500 or error.status in (401, 429) or "cannot " in str(error):  # RBAC, as it starts
                raise Unreachable(str(error)) from None
            raise
