"""Which refusals a simulated node may meet in a sound run. Any other is an error of the run."""

import asyncio
import re

from unkind.kube.connection import Unreachable
from unkind.kube.streaming import AsyncClient
from unkind.model.errors import ApiError, HarnessError

_RETRY_PAUSE = 0.1
_MOST_INTERNAL_ERRORS = 10  # in a row, from an apiserver that calls itself ready
_PASSING = (410, 429, 502, 503, 504)  # an expired watch, or an outage
_ADMISSION = re.compile(
    r"admission webhook|calling webhook|AdmissionPolicy|denied request|(exceeded|failed|unknown for) quota"
)
_OUTDATED = {
    403: "because it is being terminated",  # its namespace
    404: '" not found',
    409: "",
    422: r"metadata\.uid: Invalid value|may not be transitioned to non-terminated",
}


def is_denial(error: ApiError) -> bool:
    """By a webhook, a policy or a quota, which are the test's own. A webhook may answer with any status."""
    return bool(_ADMISSION.search(str(error)))


def is_outdated(error: ApiError) -> bool:
    """The object has gone, been replaced or been finished."""
    return error.status in _OUTDATED and bool(re.search(_OUTDATED[error.status], str(error)))


class Patience:
    """Outlasts an outage of the apiserver or etcd, for one request or watch."""

    def __init__(self, client: AsyncClient, who: str) -> None:
        self._client, self._who = client, who
        self._internal_errors = 0

    async def endure(self, error: ApiError | Unreachable) -> None:
        """Returns when it is time to try again, and raises if that is of no use."""
        if isinstance(error, Unreachable) or error.status in _PASSING or not await self._is_ready():
            self.forgive()
        else:
            self._internal_errors += 1
            if error.status != 500 or self._internal_errors > _MOST_INTERNAL_ERRORS:
                raise HarnessError(
                    f"{self._who} cannot go on, so the run proves nothing: {error}\n"
                    "If the test itself causes that refusal, use real_kubelet=True; otherwise it is a bug in unkind."
                ) from error
        await asyncio.sleep(_RETRY_PAUSE)

    def forgive(self) -> None:
        self._internal_errors = 0

    async def _is_ready(self) -> bool:
        try:
            await self._client.request("GET", "/readyz")
        except ApiError as error:
            return error.status < 429
        except Unreachable:
            return False
        return True
