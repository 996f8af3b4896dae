"""The test's handle on a controller's way to one cluster."""

from pathlib import Path
from typing import Unpack

from unkind.faults.fault import Fault
from unkind.lab.injection import Injection
from unkind.lab.pacing import reads, waits
from unkind.model.calls import RecordedFields, RecordedMatch
from unkind.model.errors import UsageError
from unkind.model.events import Request
from unkind.model.units import Duration, seconds
from unkind.run import credentials
from unkind.run.controller import Way
from unkind.run.run import Run


class Link:
    """Made by `Controller.link`. Whoever uses `kubeconfig` reaches the cluster through this link's faults."""

    def __init__(self, run: Run, way: Way) -> None:
        self._run, self._target, self._requests = run, way.target, way.requests
        self._credentials = way.credentials
        self.kubeconfig: Path = way.kubeconfig

    def inject(self, fault: Fault, name: str | None = None) -> Injection:
        """A TCP, request or watch fault. A controller itself also takes `kill` and `freeze`."""
        return Injection(self._run, self._target, fault, name)

    @reads
    def requests(self, **match: Unpack[RecordedFields]) -> list[Request]:
        """The recorded requests that match, oldest first."""
        return self._requests.matching(RecordedMatch.of(match))

    @waits
    def wait_for_request(
        self, *, within: Duration = "30s", check: str | None = None, **match: Unpack[RecordedFields]
    ) -> Request:
        """Until the apiserver has granted such a request (with `nth`, that many) since the controller last started.

        With `status`, until it got that answer instead. It is a check like `eventually`, and `check` is its name.
        """
        return self._requests.wait_for(RecordedMatch.of(match), seconds(within), check)

    def rotate_token(self, *, keep_old: bool = False) -> None:
        """Puts a new token into its kubeconfig, or its pod's token file, and revokes the old ones unless `keep_old`."""
        if not isinstance(keep_old, bool):
            raise UsageError(
                f"keep_old is True or False, not {keep_old!r}. Call revoke_old_tokens when the time is up."
            )
        holders = self._holders()
        credentials.rotate(holders)
        for holder in () if keep_old else holders:
            holder.revoke_old()

    def revoke_old_tokens(self) -> None:
        """From now on, a request with any token but its newest gets 401. Open watches stay open."""
        credentials.revoke_old(self._holders())

    def _holders(self) -> list[credentials.Credentials]:
        return [self._credentials]
