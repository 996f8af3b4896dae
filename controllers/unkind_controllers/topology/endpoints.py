"""What the executable answers. An endpoint takes the query or the JSON body, and returns JSON."""

import time
from collections.abc import Callable
from http import HTTPStatus

from .feed import Feed
from .model import Key, Object, UnknownKey
from .pauses import Pause, PausePoints
from .topology import Topology

_LONGEST_WAIT = 300


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class Endpoints:
    def __init__(self, topology: Topology, feed: Feed, points: PausePoints | None) -> None:
        self._topology, self._feed, self._points = topology, feed, points
        self._pauses: dict[tuple[str, Key], Pause] = {}
        self.routes: dict[str, Callable[[Object], Object]] = {
            "GET /graph": self._graph,
            "GET /neighbours": self._neighbours,
            "POST /wait": self._wait,
            "POST /pause/arm": self._arm,
            "POST /pause/wait": self._wait_for_pause,
            "POST /pause/release": self._release,
        }

    def _graph(self, request: Object) -> Object:
        graph = self._topology.snapshot()
        return {
            "nodes": sorted(map(_text, graph.nodes)),
            "edges": sorted([_text(source), _text(target)] for source, target in graph.edges),
            "placeholders": sorted(map(_text, graph.placeholders)),
        }

    def _neighbours(self, request: Object) -> Object:
        key = _key(request.get("key"))
        try:
            sources, targets = self._topology.sources(key), self._topology.targets(key)
        except UnknownKey:
            raise Refusal(HTTPStatus.NOT_FOUND, f"{_text(key)} is not in the graph. See /graph.") from None
        return {"sources": list(map(_text, sources)), "targets": list(map(_text, targets))}

    def _wait(self, request: Object) -> Object:
        timeout, began = _seconds(request), time.monotonic()
        if not self._feed.wait_for(_versions(request.get("versions", {})), timeout):
            raise Refusal(HTTPStatus.GATEWAY_TIMEOUT, f"The informers did not get that far in {timeout} s.")
        if request.get("idle", True) and not self._topology.wait_until_idle(began + timeout - time.monotonic()):
            raise Refusal(HTTPStatus.GATEWAY_TIMEOUT, f"Handlers or the collector were still busy after {timeout} s.")
        return {}

    def _arm(self, request: Object) -> Object:
        points, place = self._enabled_points(), _place(request)
        self._pauses[place] = points.arm(*place, limit=_seconds(request))
        return {}

    def _wait_for_pause(self, request: Object) -> Object:
        if not self._armed(request).reached.wait(timeout := _seconds(request)):
            raise Refusal(HTTPStatus.GATEWAY_TIMEOUT, f"No thread came to the pause point in {timeout} s.")
        return {}

    def _release(self, request: Object) -> Object:
        pause = self._armed(request)
        self._pauses.pop(_place(request), None)
        was_holding = pause.reached.is_set() and not pause.timed_out
        pause.release()
        return {"was_holding": was_holding}

    def _armed(self, request: Object) -> Pause:
        self._enabled_points()
        if (pause := self._pauses.get(_place(request))) is None:
            raise Refusal(HTTPStatus.NOT_FOUND, "No such pause is armed. POST the same body to /pause/arm first.")
        return pause

    def _enabled_points(self) -> PausePoints:
        if self._points is None:
            raise Refusal(HTTPStatus.FORBIDDEN, "Pause points are off. Start with --pause-points.")
        return self._points


def _text(key: Key) -> str:
    return "/".join(key)


def _key(text: object) -> Key:
    if not isinstance(text, str) or text.count("/") != 3:
        raise ValueError(f"{text!r} is not a key. Write TYPE/CLUSTER/NAMESPACE/NAME, as in Pod/main/default/web.")
    return Key(*text.split("/"))


def _place(request: Object) -> tuple[str, Key]:
    return str(request.get("point")), _key(request.get("key"))


def _seconds(request: Object) -> float:
    timeout = request.get("timeout", 30)
    if not isinstance(timeout, int | float) or not 0 <= timeout <= _LONGEST_WAIT:
        raise ValueError(f"The timeout is a number of seconds from 0 to {_LONGEST_WAIT}, not {timeout!r}.")
    return timeout


def _versions(given: object) -> dict[Key, int | None]:
    if not isinstance(given, dict) or not all(each is None or str(each).isdecimal() for each in given.values()):
        raise ValueError("'versions' maps each key to a resourceVersion, or to null for an object that is gone.")
    return {_key(text): None if version is None else int(version) for text, version in given.items()}
