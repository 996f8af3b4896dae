"""A ServiceAccount's tokens, issued and renewed as by a kubelet."""

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from unkind.kube.connection import Connection, Unreachable
from unkind.model.errors import ApiError, UsageError
from unkind.model.objects import Object
from unkind.model.redaction import SECRETS
from unkind.system.background import poll

_Wish = tuple[str, int]  # an audience and a lifetime
_RENEWED_AFTER = 0.8  # of its lifetime, as by a kubelet
_RENEWAL_CHECKS = 0.5  # seconds apart
_PATIENCE = 5


class NoTokenError(UsageError):
    """The apiserver issues none now, but may later."""


@dataclass(frozen=True)
class Account:
    namespace: str
    name: str
    pod: Object | None = None  # its tokens are bound to this, and so stop working when it is gone

    @classmethod
    def named(cls, reference: str) -> "Account":
        namespace, _, name = reference.rpartition("/")
        return cls(namespace or "default", name)

    @classmethod
    def of(cls, pod: Object) -> "Account":
        metadata = pod["metadata"]
        bound = {"apiVersion": "v1", "kind": "Pod", "name": metadata["name"], "uid": metadata["uid"]}
        return cls(metadata["namespace"], pod["spec"].get("serviceAccountName") or "default", bound)

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/serviceaccounts/{self.name}"

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Tokens:
    def __init__(
        self,
        account: Account,
        connection: Connection,
        *,
        is_down: Callable[[], bool] = lambda: False,
        on_change: Callable[[], None] = lambda: None,
        now: Callable[[], float] = time.time,
    ) -> None:
        """`is_down` spares the wait for an apiserver that a fault has. `on_change` follows each replacement."""
        self._account, self._connection, self._now = account, connection, now
        self._is_down, self._on_change = is_down, on_change
        self._current: dict[_Wish, str] = {}
        self._due: dict[_Wish, float] = {}
        self._ever: set[str] = set()
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._renewer: threading.Thread | None = None

    @property
    def is_empty(self) -> bool:
        return not self._current

    def get(self, projection: Object) -> str:
        wish = (projection.get("audience", ""), projection.get("expirationSeconds", 3600))
        if wish not in self._current:
            with self._lock:
                self._issue(wish)
        return self._current[wish]

    def replaced(self) -> set[str]:
        with self._lock:
            return self._ever.difference(self._current.values())

    def rotate(self) -> None:
        with self._lock:
            for wish in list(self._current):
                self._issue(wish)
        self._on_change()

    def rotate_when_possible(self) -> None:
        """At once, unless the apiserver or the account is away. Until then the old ones stay."""
        with self._lock:
            self._due = dict.fromkeys(self._due, 0)
        self.renew()

    def renew(self) -> None:
        """Those that are due. One that cannot be renewed now stays due."""
        with self._lock:
            before = dict(self._current)
            with contextlib.suppress(NoTokenError):
                for wish in [wish for wish, due in self._due.items() if self._now() >= due]:
                    self._issue(wish)
            has_changed = before != self._current
        if has_changed:
            self._on_change()

    def keep_renewing(self, on_failure: Callable[[BaseException], None]) -> None:
        def work() -> None:
            try:
                while not self._closed.wait(_RENEWAL_CHECKS):
                    self.renew()
            except Exception as error:  # nobody awaits this thread
                on_failure(error)

        if not self._renewer:
            self._renewer = threading.Thread(target=work, name="unkind-tokens", daemon=True)
            self._renewer.start()

    def close(self) -> None:
        self._closed.set()
        if self._renewer:
            self._renewer.join()

    def _issue(self, wish: _Wish) -> None:
        def unseen() -> Object | None:
            """Before Kubernetes 1.30 a token has no id, so two from the same second can be equal."""
            answer = self._request(*wish)
            return None if answer["status"]["token"] in self._ever else answer

        answer = poll(unseen, _PATIENCE, lambda: f"The apiserver keeps issuing the same token for {self._account}.")
        SECRETS.remember(token := answer["status"]["token"])
        self._ever.add(token)
        self._current[wish] = token
        self._due[wish] = self._now() + _RENEWED_AFTER * answer["spec"]["expirationSeconds"]

    def _request(self, audience: str, lifetime: int) -> Object:
        account = self._account
        spec = {"audiences": [audience] if audience else [], "expirationSeconds": lifetime}
        if self._is_down():
            raise NoTokenError(f"A fault has the apiserver down, so it issues no token for {account}. Heal it first.")
        try:
            body = {"spec": spec | {"boundObjectRef": account.pod}}
            return self._connection.request("POST", f"{account.path}/token", body, timeout=_PATIENCE)
        except (ApiError, Unreachable) as error:
            status = error.status if isinstance(error, ApiError) else None
            if status in (400, 422) and "admission webhook" not in str(error):
                raise
            if status == 404 and 'pods "' not in str(error):
                raise NoTokenError(
                    f"There is no ServiceAccount {account} to issue a token for. Apply it first."
                ) from None
            raise NoTokenError(f"The apiserver issued no token for the ServiceAccount {account}: {error}") from None
