"""What a run knows and notes of the calls to one controller's webhooks."""

import asyncio

from unkind.model.calls import Call
from unkind.model.events import WEBHOOK_CALL, Step
from unkind.proxy.reviews import read_review
from unkind.proxy.webhook_tls import Keyring
from unkind.run.cluster import RecordedCluster
from unkind.run.context import RunContext


class ReviewLog:
    def __init__(self, run: RunContext, cluster: RecordedCluster, name: str, keys: Keyring, cure: str) -> None:
        """`cure` tells how to put the webhook's key where `keys` finds it."""
        self._run, self._cluster, self.name, self.keys = run, cluster, name, keys
        self.missing_key = (
            f"A request fault has to read the calls to {name}, and unkind cannot find the key of the certificate "
            f"that it serves. {cure}, or use a TCP fault."
        )

    async def read(self, target: str, body: bytes) -> tuple[Call, frozenset[str]] | None:
        discovery = self._cluster.plane.discovery

        def resource_of(group: str, kind: str) -> str:
            resource = discovery.find(f"{kind}.{group}")
            return resource.name if resource else f"{kind.lower()}.{group}"

        call = read_review(target, body, resource_of)
        if call and call.resource not in discovery.preferred:
            await asyncio.to_thread(discovery.refresh)
            call = read_review(target, body, resource_of)
        if call is None:
            return None
        if call.labels is None:
            call.labels = self._cluster.recorder.labels(call.resource, call.namespace, call.name) or {}
        sort = " ".join(filter(None, [call.verb, call.resource, call.subresource, "as a dry run" * call.is_dry_run]))
        text = f"{self.name} is asked about {call.describe()}"
        self._run.journal.add(Step(text=text, mark=f"{WEBHOOK_CALL} {self.name}: {sort}"))
        return call, discovery.spellings_of(call.resource)
