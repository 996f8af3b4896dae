"""A pod's ServiceAccount tokens."""

import time
from collections.abc import Callable

from unkind.kube.connection import Connection, Unreachable
from unkind.model.errors import ApiError
from unkind.model.objects import Object
from unkind.model.redaction import SECRETS

_Wish = tuple[str, int]  # an audience and a lifetime
_RENEWED_AFTER = 0.8  # of its lifetime, as by a kubelet


class Tokens:
    """They are bound to the pod, and so stop working when it is gone."""

    def __init__(self, pod: Object, connection: Connection, now: Callable[[], float] = time.time) -> None:
        self._pod, self._connection, self._now = pod, connection, now
        self._issued: dict[_Wish, tuple[str, float]] = {}

    def get(self, projection: Object) -> str:
        wish = (projection.get("audience", ""), projection.get("expirationSeconds", 3600))
        if wish not in self._issued:
            self._issue(wish)
        return self._issued[wish][0]

    def renew(self) -> None:
        """Those that are due. One that cannot be renewed now stays due."""
        for wish, (_, due) in list(self._issued.items()):
            try:
                if self._now() >= due:
                    self._issue(wish)
            except Unreachable:
                return  # a fault has the apiserver
            except ApiError as error:
                if error.status in (400, 422):  # the others say that the pod or its account is gone, or "not now"
                    raise

    def _issue(self, wish: _Wish) -> None:
        (audience, lifetime), metadata = wish, self._pod["metadata"]
        account = self._pod["spec"].get("serviceAccountName") or "default"
        spec = {
            "audiences": [audience] if audience else [],
            "expirationSeconds": lifetime,
            "boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": metadata["name"], "uid": metadata["uid"]},
        }
        path = f"/api/v1/namespaces/{metadata['namespace']}/serviceaccounts/{account}/token"
        answer = self._connection.request("POST", path, {"spec": spec})
        SECRETS.remember(token := answer["status"]["token"])
        self._issued[wish] = (token, self._now() + _RENEWED_AFTER * answer["spec"]["expirationSeconds"])
