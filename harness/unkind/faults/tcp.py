"""Faults that Toxiproxy brings about."""

from typing import Annotated, Any, ClassVar

from unkind.faults.fault import Armed, Fault, having
from unkind.faults.target import Sort
from unkind.model.errors import UsageError
from unkind.model.spec import Seconds, read_by
from unkind.proxy.tunnel import Slowdown
from unkind.system.ports import FailedAttempts

UPSTREAM, DOWNSTREAM = ("upstream",), ("downstream",)
BOTH_WAYS = UPSTREAM + DOWNSTREAM
Toxic = tuple[str, tuple[str, ...], dict[str, int]]  # its type, its streams and its attributes


class TcpFault(Fault):
    sorts = (Sort.CONTROLLER, Sort.LINK, Sort.WEBHOOK)
    cuts: ClassVar[bool] = False  # the connections that are open

    def toxic(self) -> Toxic:
        raise NotImplementedError

    def slowdown(self) -> Slowdown | None:
        """Without one it strikes a connection by its being open, as nothing more of that would be seen."""
        return None

    def arm(self, armed: Armed) -> None:
        link, reconnects = having(armed.target.tcp), getattr(self, "reconnect", False)
        traffic, slowdown, unfired = link.traffic, self.slowdown(), [armed.fire]

        def fire_once(detail: str) -> None:
            while unfired:
                unfired.pop()(detail)

        def saw(what: str) -> None:
            if what == "connection" or not reconnects:
                fire_once(f"a {what} went through it")

        def heal() -> None:
            armed.background.call(unfired.clear)  # the loop first takes in a connection that Toxiproxy has already cut
            traffic.listeners.remove(saw)
            traffic.slowdowns = {name: each for name, each in traffic.slowdowns.items() if name != armed.name}
            link.repair(toxics)

        were_open = traffic.open_connections()
        if reconnects or self.cuts:
            link.refuse(armed.name, True)
        if slowdown:
            traffic.slow_down(armed.name, slowdown)
        toxics = link.impair(*self.toxic())
        traffic.listeners.append(saw)
        armed.on_heal.append(heal)
        if reconnects or self.cuts:
            link.refuse(armed.name, False)
        if were_open and not reconnects and not slowdown:
            fire_once(f"{were_open} open connection(s)")


class Latency(TcpFault):
    kind, slows = "latency", True
    delay: Seconds
    jitter: Seconds = 0
    reconnect: bool = False

    def toxic(self) -> Toxic:
        return "latency", DOWNSTREAM, {"latency": round(self.delay * 1000), "jitter": round(self.jitter * 1000)}

    def slowdown(self) -> Slowdown:
        return Slowdown(latency=self.delay + self.jitter)


def _rate(rate: Any) -> int:
    if type(rate) is not int or rate < 1:
        raise UsageError(f"'rate' is a whole number of kB/s from 1 up, not {rate!r}. For none, use stall.")
    return rate


class Bandwidth(TcpFault):
    kind, slows = "bandwidth", True
    rate: Annotated[int, read_by(_rate)]
    reconnect: bool = False

    def toxic(self) -> Toxic:
        return "bandwidth", DOWNSTREAM, {"rate": self.rate}

    def slowdown(self) -> Slowdown:
        return Slowdown(bytes_per_second=self.rate * 1000)


class Stall(TcpFault):
    kind, holds = "stall", True
    reconnect: bool = False

    def toxic(self) -> Toxic:
        return "bandwidth", BOTH_WAYS, {"rate": 0}


class Partition(TcpFault):
    kind = "partition"

    def toxic(self) -> Toxic:
        return "timeout", BOTH_WAYS, {"timeout": 0}


class Reset(TcpFault):
    kind, cuts = "reset", True

    def toxic(self) -> Toxic:
        return "reset_peer", UPSTREAM, {"timeout": 0}


class Refuse(Fault):
    """The kernel refuses by itself, and tells only how many attempts have failed, not to which port."""

    kind, sorts = "refuse", TcpFault.sorts

    def arm(self, armed: Armed) -> None:
        link, process, loop = having(armed.target.tcp), armed.target.process, armed.background.loop
        were_open, attempts, unfired = link.traffic.open_connections(), FailedAttempts(), [armed.fire]

        def fire_once(detail: str) -> None:
            while unfired:
                unfired.pop()(detail)

        def pid() -> int | None:
            return process.pid if process else None

        def look() -> None:
            if attempts.have_risen(pid()):
                fire_once("an attempt to connect failed")
            elif unfired:
                loop.call_later(0.02, look)

        def started() -> None:
            if not pid():  # in a real pod, whose network is out of sight
                loop.call_soon_threadsafe(fire_once, "the controller started under it")

        def heal() -> None:
            armed.target.on_start.remove(started)
            armed.background.call(look)
            unfired.clear()
            link.refuse(armed.name, False)

        attempts.have_risen(pid())  # the count to start from
        link.refuse(armed.name, True)
        armed.target.on_start.append(started)
        armed.on_heal.append(heal)
        if were_open:
            fire_once(f"{were_open} open connection(s)")
        armed.background.call(look)
