"""Notices that somebody else has changed what a node reported about a pod. Free of I/O."""

import math

from unkind.model.objects import Object

# A kubelet takes up to ten seconds. No pause at all would hide the change, and start a race with whoever makes it.
_PAUSE = 1.0


class Drift:
    def __init__(self) -> None:
        self.due = math.inf
        self._repaired = ""  # a webhook may undo the repair, which then makes no new version

    def needs_repair(self, pod: Object, reported: Object, now: float) -> bool:
        version = pod["metadata"]["resourceVersion"]
        if version == self._repaired or _shows(pod["status"], reported):
            self.due = math.inf
        elif self.due <= now:
            self.due, self._repaired = math.inf, version
            return True
        else:
            self.due = min(self.due, now + _PAUSE)
        return False


def as_patch(pod: Object, status: Object) -> Object:
    """A strategic one, which leaves the conditions of others alone."""
    if status.get("podIPs"):  # merged with an address that the test has written, they would be invalid
        status = status | {"podIPs": [*status["podIPs"], {"$patch": "replace"}]}
    return {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}


def _shows(stored: object, reported: object) -> bool:
    if isinstance(reported, dict) and reported:
        return isinstance(stored, dict) and all(_shows(stored.get(key), value) for key, value in reported.items())
    if isinstance(reported, list):
        return isinstance(stored, list) and all(any(_shows(each, item) for each in stored) for item in reported)
    return (stored or None) == (reported or None)
