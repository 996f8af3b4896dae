"""Which refusals the harness's own requests may meet in a sound run. Any other is an error of the run."""

import asyncio
import re

from unkind.kube.connection import Unreachable
from unkind.kube.streaming import AsyncClient
from unkind.model.errors import ApiError, HarnessError

_RETRY_PAUSE = 0.1
_DOUBTFUL = (403, 500)  # also the answers of an apiserver that became ready only a moment later
_MOST_DOUBTFUL = 10  # in a row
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


def is_malformed(error: ApiError) -> bool:
    """The request itself is at fault, whatever a test has left in the cluster."""
    return error.status in (400, 401, 406, 415) and not is_denial(error)


class Patience:
    """Outlasts an outage of the apiserver or etcd, for one request or watch."""

    def __init__(self, client: AsyncClient, who: str) -> None:
        self._client, self._who = client, who
        self._doubtful = 0

    async def endure(self, error: ApiError | Unreachable) -> None:
        """Returns when it is time to try again, and raises if that is of no use."""
        if isinstance(error, Unreachable) or error.status in _PASSING or not await self._is_ready():
            self.forgive()
        else:
            self._doubtful += 1
            if error.status not in _DOUBTFUL or self._doubtful > _MOST_DOUBTFUL:
                raise HarnessError(
                    f"{self._who} cannot go on, so the run proves nothing: {error}\n"
                    "Unless the test itself causes that refusal, this is a bug in unkind: please report it."
                ) from error
        await asyncio.sleep(_RETRY_PAUSE)

    def forgive(self) -> None:
        self._doubtful = 0

    async def _is_ready(self) -> bool:
        try:
            await self._client.request("GET", "/readyz")
        except (ApiError, Unreachable):
            return False
        return True
