"""Hands out clean control planes, reusing one whenever its reset can be verified."""

import contextlib
import shutil
from collections.abc import Callable
from pathlib import Path

from unkind.clusters.plane import ClusterSpec, ControlPlane, ResetRefused
from unkind.model.errors import HarnessError, UsageError
from unkind.system.background import Background
from unkind.system.scratch import Scratch

Provider = Callable[[ClusterSpec, Path, Background], ControlPlane]
_MOST_IDLE = 4


class Pool:
    def __init__(self, provider: Provider, scratch: Scratch, background: Background, *, keep: bool) -> None:
        self._keep = keep
        self.directions: list[str] = []
        self._provider, self._scratch, self._background = provider, scratch, background
        self._idle: list[ControlPlane] = []
        self._all: list[ControlPlane] = []

    def acquire(self, spec: ClusterSpec, note: Callable[[str], None]) -> ControlPlane:
        if spec.backend == "existing" and len(self._all) > len(self._idle):
            raise UsageError("The existing back end has one cluster, and this test wants more. Use local or kind.")
        while plane := self._take_idle(spec):
            try:
                plane.check()
                difference = plane.reset()
            except BaseException as error:
                if isinstance(error, ResetRefused) or not isinstance(error, HarnessError):
                    self.discard(plane)
                    raise
                difference = str(error)
            if difference is None:
                return plane
            note(f"a used cluster is replaced, because {difference}")
            self.discard(plane)
        plane = self._provider(spec, self._scratch.folder("cluster"), self._background)
        self._all.append(plane)
        try:
            plane.boot()
        except BaseException:
            self.discard(plane)
            raise
        return plane

    def release(self, plane: ControlPlane, *, is_sound: bool, has_passed: bool) -> None:
        try:
            plane.end_run()
        except BaseException:
            self.discard(plane)
            raise
        # A reset would wipe out what the user wants to look at.
        if (not has_passed and self._leave_up(plane)) or not is_sound:
            self.discard(plane)
            return
        self._idle.append(plane)
        while len(self._idle) > _MOST_IDLE:
            self.discard(self._idle.pop(0))

    def discard(self, plane: ControlPlane) -> None:
        try:
            plane.close()
        finally:
            self._all.remove(plane)
            shutil.rmtree(plane.folder, ignore_errors=True)

    def close(self) -> None:
        with contextlib.ExitStack() as closing:
            for plane in list(self._all):
                closing.callback(self.discard, plane)
            while self._idle:
                self._leave_up(self._idle.pop())

    def _leave_up(self, plane: ControlPlane) -> bool:
        if directions := self._keep and plane.keep():
            self.directions.append(directions)
        return bool(directions)

    def _take_idle(self, spec: ClusterSpec) -> ControlPlane | None:
        plane = next((plane for plane in reversed(self._idle) if plane.suits(spec)), None)
        if plane:
            self._idle.remove(plane)
        return plane
