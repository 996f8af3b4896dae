"""A real pod's ways in and out, as rules in its node."""

import threading

from unkind.clusters.kind.plane import KindPlane
from unkind.model.errors import UsageError
from unkind.model.objects import Object
from unkind.runners.image_template import ALIAS


class PodNetwork:
    def __init__(self, plane: KindPlane, link: str) -> None:
        self._plane, self._link = plane, link
        self._lock = threading.Lock()
        self._pod: Object | None = None
        self._rules: list[str] = []
        self._exposed: dict[int, int] = {}
        self._is_closed = False

    def connect(self, pod: Object) -> None:
        """Once it has an address, what it sends to the apiserver under any name goes to its link."""
        with self._lock:
            if self._pod or self._is_closed or not pod["status"].get("podIP"):
                return
            self._pod = pod
            if not pod["spec"].get("hostNetwork"):
                node, source = pod["spec"]["nodeName"], pod["status"]["podIP"]
                direct = self._plane.apiserver_addresses
                self._rules += self._plane.nat[node].divert(source, [f"{ALIAS}:443", *direct], self._link)
                if bypassed := self._plane.nat[node].reached(source, direct):
                    raise UsageError(
                        f"Pod {pod['metadata']['name']} called the apiserver at {bypassed[0]} as it started, around "
                        "the proxy, where no fault or check can follow. Have it use KUBERNETES_SERVICE_HOST and "
                        "KUBERNETES_SERVICE_PORT, or the name kubernetes.default.svc."
                    )

    def address_of(self, port: int) -> tuple[str, int]:
        """At which this machine reaches that port of the pod."""
        with self._lock:
            if self._pod is None or self._is_closed:
                raise ConnectionRefusedError("the pod is not running")
            spec, status = self._pod["spec"], self._pod["status"]
            if spec.get("hostNetwork"):
                return status["hostIP"], port
            if port not in self._exposed:
                nat = self._plane.nat[spec["nodeName"]]
                self._exposed[port], rule = nat.expose(status["hostIP"], f"{status['podIP']}:{port}")
                self._rules.append(rule)
            return status["hostIP"], self._exposed[port]

    def close(self) -> None:
        """Before another pod can get its address."""
        with self._lock:
            self._is_closed = True
            rules, self._rules = self._rules, []
            if self._pod:
                self._plane.nat[self._pod["spec"]["nodeName"]].remove(rules)
