"""What an apiserver still enforces after its object has gone.

Its caches take changes in order. So once a probe made after the deletions is enforced, they have arrived too.
A probe concerns only requests that carry its random name, and so may itself linger.
"""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Awaitable, Callable

from unkind.clusters.plane import ControlPlane, ResetRefused
from unkind.clusters.refusals import Patience, is_denial
from unkind.kube.connection import METADATA_ONLY, Unreachable
from unkind.kube.discovery import Resource
from unkind.kube.streaming import AsyncClient
from unkind.model.errors import ApiError, HarnessError
from unkind.model.objects import Object, revision_of
from unkind.system.background import Tasks

_TIMEOUT = 10
_ADMISSION, _RBAC = "admissionregistration.k8s.io", "rbac.authorization.k8s.io"
_POLICIES, _BINDINGS = f"validatingadmissionpolicies.{_ADMISSION}", f"validatingadmissionpolicybindings.{_ADMISSION}"
_WEBHOOKS = (f"validatingwebhookconfigurations.{_ADMISSION}", f"mutatingwebhookconfigurations.{_ADMISSION}")
# No probe vouches for these. The first two also lie in a second cache, for 30 s and by the name of their namespace.
_UNPROVABLE = ("limitranges", "resourcequotas", f"mutatingadmissionpolicybindings.{_ADMISSION}")
_NAMESPACE = "kube-public"


class Caches:
    """Follows the admission resources, since a test may itself delete what it has made. For the background loop."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._client = AsyncClient(plane.connection)
        self._failures: list[BaseException] = []
        self._tasks = Tasks(self._failures.append)
        self._prefix = f"unkind-probe-{secrets.token_hex(4)}"
        self._written: set[str] = set()

    async def follow(self) -> None:
        for name in (*_WEBHOOKS, _BINDINGS, *_UNPROVABLE):
            if resource := self._plane.discovery.preferred.get(name):
                self._tasks.spawn(self._follow(resource, revision_of(await self._list(resource))))

    async def close(self) -> None:
        await self._tasks.cancel()
        await self._client.close()

    async def flush(self, swept: set[str]) -> str | None:
        """Waits until nothing that was deleted is enforced. Returns what still may be, if anything."""
        if self._failures:
            raise ResetRefused(str(self._failures[0])) from self._failures[0]
        written, self._written = self._written | swept, set()
        if unprovable := sorted(written.intersection(_UNPROVABLE)):
            return f"the apiserver may still enforce deleted {unprovable[0]}"
        try:
            for resource in (_BINDINGS, *_WEBHOOKS):
                if resource in written:
                    await self._flush_admission(resource)
            if any(resource.endswith(_RBAC) for resource in written):
                await self._flush_authorization()
        except _Stale as error:
            return str(error)
        return None

    async def _follow(self, resource: Resource, start: int) -> None:
        revision, patience = start, Patience(self._client, f"The reset's watch of {resource.name}")

        def notice(obj: Object) -> None:
            if revision_of(obj) > start and not obj["metadata"]["name"].startswith(self._prefix):
                self._written.add(resource.name)

        while True:
            try:
                with contextlib.suppress(Unreachable):  # the list finds out whether it still is
                    async for action, obj in self._client.watch(resource.path(), revision):
                        if action != "BOOKMARK":
                            notice(obj)
            except ApiError as error:
                await patience.endure(error)
            try:
                listing = await self._list(resource)
            except (ApiError, Unreachable) as error:
                await patience.endure(error)
                continue
            revision = revision_of(listing)
            for obj in listing["items"] or []:
                notice(obj)

    async def _list(self, resource: Resource) -> Object:
        return await self._client.request("GET", resource.path(), headers=METADATA_ONLY)

    async def _flush_admission(self, resource: str) -> None:
        name = f"{self._prefix}-{secrets.token_hex(4)}"
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
        selector = {"objectSelector": {"matchLabels": {name: ""}}}
        broken = {"expression": f"object.metadata.labels['{name}-absent'] == ''"}  # its error is the denial
        hook = {
            "name": "probe.unkind.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": "https://127.0.0.1:1"},  # never called
            "rules": [rule],
            "matchConditions": [{"name": "broken", **broken}],
            **selector,
        }
        probes: dict[str, Object] = {resource: {"webhooks": [hook]}}
        if resource == _BINDINGS:
            probes = {
                _POLICIES: {
                    "spec": {"matchConstraints": {"resourceRules": [rule], **selector}, "validations": [broken]}
                },
                _BINDINGS: {"spec": {"policyName": name, "validationActions": ["Deny"]}},
            }

        async def is_enforced() -> bool:
            path, body = (
                f"/api/v1/namespaces/{_NAMESPACE}/configmaps",
                {"metadata": {"name": name, "labels": {name: ""}}},
            )
            try:
                await self._client.request("POST", path, body, query={"dryRun": "All"})
            except ApiError as error:  # any other is from what has yet to leave the cache
                return f"{name}-absent" in str(error)
            return False

        await self._probe(name, probes, is_enforced)

    async def _flush_authorization(self) -> None:
        name = f"{self._prefix}-{secrets.token_hex(4)}"
        probes: dict[str, Object] = {}
        for kind in ("Role", "ClusterRole"):  # each grants a verb of its own, on a resource that does not exist
            probes[f"{kind.lower()}s.{_RBAC}"] = {
                "rules": [{"apiGroups": [name], "resources": [name], "verbs": [kind]}]
            }
            binding = {"roleRef": {"kind": kind, "name": name}, "subjects": [{"kind": "User", "name": name}]}
            probes[f"{kind.lower()}bindings.{_RBAC}"] = binding

        async def may(verb: str) -> bool:
            attributes = {"namespace": _NAMESPACE, "group": name, "resource": name, "verb": verb}
            review = {"spec": {"user": name, "resourceAttributes": attributes}}
            answer = await self._client.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
            return bool(answer["status"]["allowed"])

        async def is_enforced() -> bool:
            return await may("Role") and await may("ClusterRole")

        await self._probe(name, probes, is_enforced)

    async def _probe(self, name: str, probes: dict[str, Object], is_enforced: Callable[[], Awaitable[bool]]) -> None:
        served, deadline = self._plane.discovery.preferred, time.monotonic() + _TIMEOUT
        try:
            for resource, body in probes.items():
                await self._client.request(
                    "POST", served[resource].path(_NAMESPACE), {"metadata": {"name": name}, **body}
                )
            while not await is_enforced():
                if time.monotonic() > deadline:
                    raise _Stale(f"the apiserver's cache of {next(iter(probes))} did not catch up")
                await asyncio.sleep(0.02)
            for resource in probes:
                await self._client.request("DELETE", served[resource].path(_NAMESPACE, name))
        except ApiError as error:
            if is_denial(error):
                raise _Stale(str(error)) from None
            raise


class _Stale(HarnessError):
    pass
