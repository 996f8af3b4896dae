"""Takes one pod of a simulated node through its life, and keeps its status true."""

import asyncio
import contextlib
import math
import re
import time

from unkind.clusters.simulated import needs
from unkind.clusters.simulated.container import timestamp
from unkind.clusters.simulated.drift import Drift, as_patch
from unkind.clusters.simulated.lifecycle import Lifecycle
from unkind.clusters.simulated.line import PAUSE_AFTER_DENIAL, Line
from unkind.kube.connection import STRATEGIC_PATCH
from unkind.model.objects import Object

_FIRST_RETRY, _LONGEST_RETRY = 0.2, 2.0  # for a missing ConfigMap or Secret
_POSSIBLE_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")  # a volume may give any


class Worker:
    def __init__(self, pod: Object, line: Line) -> None:
        self.pod, self._line = pod, line
        self.lifecycle: Lifecycle | None = None  # None for a pod that does not run here
        self.is_gone = False
        self.news = asyncio.Event()
        self._namespace = f"/api/v1/namespaces/{pod['metadata']['namespace']}"
        self._path = f"{self._namespace}/pods/{pod['metadata']['name']}"
        self._reported: Object | None = None
        self._told: set[tuple[str, str, str]] = set()
        self._drift = Drift()
        self._retry = 0.0

    async def run(self, refusal: tuple[str, str] | None) -> None:
        if refusal:
            await self._reject(*refusal)
        while not self.is_gone:
            await self._line.awake.wait()
            self.news.clear()
            due = await self._tend(self.lifecycle) if self.lifecycle else math.inf
            is_over = self.lifecycle is None or self.lifecycle.is_over
            if due is not None and is_over and "deletionTimestamp" in self.pod["metadata"]:
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self.pod["metadata"]["uid"]}}
                if await self._line.write("DELETE", self._path, options, None):
                    return
                due = None
            if due is None:  # as a kubelet does, it tries again with what is true by then
                await asyncio.sleep(PAUSE_AFTER_DENIAL)
                continue
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if due == math.inf else max(0.001, due - time.time())):
                    await self.news.wait()

    async def _tend(self, lifecycle: Lifecycle) -> float | None:
        """When it next has to, or None if its report was turned down."""
        now, found = time.time(), None
        if lifecycle.wants_to_start(now):
            found = await self._look_up()
            await self._line.awake.wait()
            now = time.time()
        lifecycle.pod = self.pod
        due, status = lifecycle.advance(now, found or {}), lifecycle.status(now)
        if status != self._reported or self._drift.needs_repair(self.pod, status, now):
            self._reported, self._drift.due = status, math.inf
            if not await self._report(status):
                self._reported = None
                return None
        warnings = lifecycle.warnings
        events = {("Warning", *warning) for warning in warnings}
        events |= {("Normal", "Killing", f"Stopping container {name}") for name in lifecycle.stopping}
        for event in sorted(events - self._told):
            await self._tell(*event)
        self._told = events
        self._retry = min(2 * self._retry or _FIRST_RETRY, _LONGEST_RETRY) if warnings else 0
        return min(due, self._drift.due, now + self._retry if warnings else math.inf)

    async def _look_up(self) -> needs.Found:
        return {
            (kind, name): obj
            for kind, name in needs.needed_by(self.pod)
            if _POSSIBLE_NAME.fullmatch(name)
            and (obj := await self._line.read(f"{self._namespace}/{kind.lower()}s/{name}"))
        }

    async def _reject(self, reason: str, message: str) -> None:
        await self._tell("Warning", reason, message)
        status = {
            "phase": "Failed",
            "reason": reason,
            "message": f"Pod was rejected: {message}",
            "startTime": timestamp(time.time()),
        }
        while not await self._report(status):
            await asyncio.sleep(PAUSE_AFTER_DENIAL)

    async def _report(self, status: Object) -> bool:
        return await self._line.write("PATCH", f"{self._path}/status", as_patch(self.pod, status), STRATEGIC_PATCH)

    async def _tell(self, kind: str, reason: str, message: str) -> None:
        metadata, now = self.pod["metadata"], timestamp(time.time())
        event = {
            "metadata": {"generateName": f"{metadata['name'][:200]}."},
            "involvedObject": {
                "apiVersion": "v1",
                "kind": "Pod",
                **{key: metadata[key] for key in ("namespace", "name", "uid")},
            },
            "source": {"component": "kubelet", "host": self._line.node},
            "type": kind,
            "reason": reason,
            "message": message,
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
        }
        await self._line.write("POST", f"{self._namespace}/events", event, None)
