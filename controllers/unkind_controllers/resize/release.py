"""What differs between the Kubernetes releases from 1.29 to 1.34."""

from dataclasses import dataclass
from typing import Self

from ..runtime.client import Client
from .patience import until_granted


@dataclass(frozen=True)
class Release:
    version: str  # such as "v1.34.3"

    @classmethod
    def of(cls, client: Client) -> Self:
        return cls(until_granted(client.version))

    @property
    def has_resize_conditions(self) -> bool:
        """Otherwise progress is in status.resize."""
        return self._minor >= 33

    @property
    def has_allocated_resources(self) -> bool:
        # 1.32 alone hides the field behind a further gate.
        return self._minor != 32

    @property
    def has_observed_generation(self) -> bool:
        return self._minor >= 34

    @property
    def restarts_for_memory_request(self) -> bool:
        """kubernetes/kubernetes #130917: earlier, RestartContainer applied only to what reached the runtime."""
        return self._minor >= 33

    @property
    def _minor(self) -> int:
        return int(self.version.split(".")[1])
