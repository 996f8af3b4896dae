"""Hands out clean control planes, reusing one whenever its reset can be verified."""

import contextlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from unkind.clusters.plane import ClusterSpec, ControlPlane, ResetRefused
from unkind.model.errors import HarnessError, UsageError
from unkind.model.objects import Object
from unkind.system.background import Background
from unkind.system.errand import Errand
from unkind.system.scratch import Scratch

Provider = Callable[[ClusterSpec, Path, Background], ControlPlane]
_MOST_IDLE = 4


@dataclass(eq=False)
class Booking:
    spec: ClusterSpec
    plane: ControlPlane  # until it is taken, a used one only stands for any like it
    is_new: bool
    is_rewound: bool = False


class Pool:
    def __init__(self, provider: Provider, scratch: Scratch, background: Background, *, keep: bool) -> None:
        self._keep = keep
        self.directions: list[str] = []
        self._provider, self._scratch, self._background = provider, scratch, background
        self._idle: list[ControlPlane] = []
        self._all: list[ControlPlane] = []
        self._bookings: list[Booking] = []
        self._boots: dict[ControlPlane, Errand] = {}
        self._set_up: list[ControlPlane] = []  # in the order in which the test asks for them
        self._rewound: list[ControlPlane] = []

    def book(self, spec: ClusterSpec) -> Booking:
        """Returns at once. Unless a used cluster is to spare, a new one boots meanwhile."""
        if spec.backend == "existing" and len(self._all) > len(self._idle):
            raise UsageError("The existing back end has one cluster, and this test wants more. Use local or kind.")
        used = [plane for plane in self._idle if plane.suits(spec)]
        if self._rewound and self._rewound[0].suits(spec):
            booking = Booking(spec, self._rewound.pop(0), is_new=False, is_rewound=True)
        elif used and len(used) > sum(not each.is_new and used[0].suits(each.spec) for each in self._bookings):
            booking = Booking(spec, used[0], is_new=False)
        else:
            booking = Booking(spec, self._begin_boot(spec), is_new=True)
        self._bookings.append(booking)
        return booking

    def await_boot(self, booking: Booking) -> None:
        if booking.is_new:
            self._boots[booking.plane].finish()

    def boot_failure(self, booking: Booking) -> BaseException | None:
        return self._boots[booking.plane].error if booking.is_new else None

    def may_reuse_definitions(self, booking: Booking) -> bool:
        is_to_be_reset = not (booking.is_new or booking.is_rewound)
        return is_to_be_reset and any(plane.definitions and plane.suits(booking.spec) for plane in self._idle)

    def take(self, booking: Booking, note: Callable[[str], None], crds: list[Object]) -> ControlPlane:
        """A clean cluster, except that it may already have some of these CRDs."""
        if booking.is_rewound:
            self._idle.remove(booking.plane)
        elif not booking.is_new:
            if plane := self._take_used(booking.spec, note, crds):
                booking.plane = plane
            else:
                booking.plane, booking.is_new = self._begin_boot(booking.spec), True
        self.await_boot(booking)
        self._bookings.remove(booking)
        return booking.plane

    def keep_set_up(self, planes: list[ControlPlane]) -> None:
        for plane in planes:
            plane.keep_set_up()
        self._set_up = planes

    def rewind(self) -> str | None:
        """Takes the clusters back to their set-up, for the next bookings. Otherwise it says what is in the way."""
        for plane in self._set_up:
            if plane not in self._idle:
                return "its cluster has been replaced"
            try:
                plane.check()
                obstacle = plane.reset()
            except ResetRefused:
                raise
            except HarnessError as error:
                obstacle = str(error)
            if obstacle:
                return obstacle
        self._rewound = list(self._set_up)
        return None

    def forget_set_up(self) -> None:
        for plane in self._set_up:
            plane.has_set_up = False
        self._set_up, self._rewound = [], []

    def discard_idle(self) -> None:
        while self._idle:
            self.discard(self._idle.pop())

    def cancel(self, booking: Booking) -> None:
        """Does nothing to one that was taken."""
        if booking in self._bookings:
            self._bookings.remove(booking)
            if booking.is_new:
                self.discard(booking.plane)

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
        if boot := self._boots.get(plane):
            boot.call_off()
            del self._boots[plane]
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

    def _begin_boot(self, spec: ClusterSpec) -> ControlPlane:
        plane = self._provider(spec, self._scratch.folder("cluster"), self._background)
        self._all.append(plane)
        self._boots[plane] = Errand("unkind-boot", plane.boot)
        self._boots[plane].start()
        return plane

    def _take_used(self, spec: ClusterSpec, note: Callable[[str], None], crds: list[Object]) -> ControlPlane | None:
        def fitness(plane: ControlPlane) -> tuple[int, int]:
            return len(plane.definitions.shared_with(crds)), -len(plane.definitions)

        while used := [each for each in reversed(self._idle) if each.suits(spec)]:
            self._idle.remove(plane := max(used, key=fitness))
            try:
                plane.check()
                plane.definitions.keep_only(crds)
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
        return None
