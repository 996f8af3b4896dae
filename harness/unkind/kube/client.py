"""The test's own reads and writes, for any kind."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from unkind.kube.applying import APPLIER, MERGER, merge_patch, needs_merging, portable, without_nulls
from unkind.kube.connection import JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH, Connection
from unkind.kube.discovery import Discovery, Resource
from unkind.model.errors import ApiError, UsageError
from unkind.model.objects import Object, split_reference
from unkind.system.background import poll

CRDS = "customresourcedefinitions.apiextensions.k8s.io"
_APPLY = {"Content-Type": "application/apply-patch+yaml"}
_MERGE = {"fieldManager": MERGER, "fieldValidation": "Strict"}
_NEEDED_FIRST = ("CustomResourceDefinition", "Namespace")
_BETWEEN_READS = 0.5  # of a whole CRD, which may run to megabytes
T = TypeVar("T")


def is_failed_conversion(error: ApiError) -> bool:
    return error.status in (429, 500) and "conversion webhook" in str(error)


def served_versions(crd: Object) -> set[str]:
    return {version["name"] for version in crd["spec"]["versions"] if version["served"]}


def in_apply_order(objects: list[Object]) -> list[Object]:
    return sorted(objects, key=lambda obj: obj["kind"] not in _NEEDED_FIRST)


class Client:
    def __init__(self, connection: Connection, discovery: Discovery) -> None:
        self.connection, self.discovery = connection, discovery
        self.before_write: Callable[[Resource], None] = lambda resource: None
        self.on_created: Callable[[Resource, Object], None] = lambda resource, obj: None

    def locate(self, reference: str) -> tuple[Resource, str]:
        spelling, name = split_reference(reference)
        if name is None:
            raise UsageError(f"'{reference}' names no single object. Write it as in '{spelling}/NAME'.")
        return self.discovery.current(spelling), name

    def get(self, reference: str, namespace: str) -> Object:
        resource, name = self.locate(reference)
        return self._in_a_readable_version(
            reference, resource, lambda version: self.connection.request("GET", version.path(namespace, name))
        )

    def find(self, path: str) -> Object | None:
        try:
            return self.connection.request("GET", path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def select(self, spelling: str, namespace: str, selector: str | None) -> list[Object]:
        def read(version: Resource) -> list[Object]:
            items = self.connection.request("GET", version.path(namespace), query={"labelSelector": selector})
            return [{"apiVersion": version.api_version, "kind": version.kind, **i} for i in items["items"] or []]

        return self._in_a_readable_version(spelling, self.discovery.current(spelling), read)

    def apply(self, obj: Object, namespace: str | None) -> Object:
        resource, namespace, body = self._prepare(obj, namespace)
        if not (name := body["metadata"].get("name")):
            raise UsageError(f"A {obj['kind']} needs metadata.name to be applied. For generateName, use create.")
        path = resource.path(namespace, str(name))
        current = self.find(path)
        stored = None if needs_merging(body, current) else self._apply_on_server(path, body)
        if stored is None:
            if current is None:
                stored = self.connection.request("POST", resource.path(namespace), without_nulls(body), query=_MERGE)
            else:
                patch = merge_patch(body, current)
                stored = self.connection.request("PATCH", path, patch, query=_MERGE, headers=MERGE_PATCH)
        return self._written(resource, stored, is_new=current is None)

    def apply_absent(self, obj: Object) -> Object:
        """A cheaper `apply` for what is known not to exist. It does not wait for a CRD to be served."""
        resource, namespace, body = self._prepare(obj, None)
        stored = self.connection.request("POST", resource.path(namespace), without_nulls(body), query=_MERGE)
        self.on_created(resource, stored)
        return stored

    def create(self, obj: Object, namespace: str | None) -> Object:
        resource, namespace, body = self._prepare(obj, namespace)
        stored = self.connection.request("POST", resource.path(namespace), body, query={"fieldValidation": "Strict"})
        return self._written(resource, stored, is_new=True)

    def patch(
        self, reference: str, patch: Any, namespace: str, subresource: str | None, *, strategic: bool = False
    ) -> Object:
        resource, name = self.locate(reference)
        if subresource and subresource not in resource.subresources:
            has = ", ".join(sorted(resource.subresources)) or "none"
            raise UsageError(f"{resource.name} has no subresource '{subresource}'. It has: {has}.")
        self.before_write(resource)
        headers = JSON_PATCH if isinstance(patch, list) else STRATEGIC_PATCH if strategic else MERGE_PATCH
        path = resource.path(namespace, name, subresource)
        return self.connection.request("PATCH", path, patch, query={"fieldValidation": "Strict"}, headers=headers)

    def delete(self, reference: str, namespace: str, options: Object) -> None:
        resource, name = self.locate(reference)
        self.before_write(resource)
        self._in_a_readable_version(
            reference,
            resource,
            lambda version: self.connection.request("DELETE", version.path(namespace, name), options),
        )

    def await_service_account(self, namespace: str) -> None:
        """Until it exists, the apiserver refuses the namespace's pods."""
        poll(
            lambda: self.find(f"/api/v1/namespaces/{namespace}/serviceaccounts/default"),
            60,
            lambda: f"Namespace {namespace} got no default ServiceAccount. Is kube-controller-manager running?",
        )

    def await_served(self, crds: list[Object], *, are_new: bool) -> None:
        waiting = {crd["metadata"]["name"]: served_versions(crd) for crd in crds}
        next_read = time.monotonic() + _BETWEEN_READS * are_new

        def are_served() -> bool:
            nonlocal next_read
            if time.monotonic() >= next_read:
                for name in waiting:
                    self._verify_names(name)
                next_read = time.monotonic() + _BETWEEN_READS
            self.discovery.refresh()
            for name, versions in list(waiting.items()):
                if {resource.version for resource in self.discovery.versions(name)} == versions:
                    del waiting[name]
            return not waiting

        limit = 30 * len(crds)
        poll(are_served, limit, lambda: f"The apiserver did not begin to serve the CRD {min(waiting)} within {limit}s.")

    def _verify_names(self, crd: str) -> None:
        current = self.connection.request("GET", self.discovery.preferred[CRDS].path(name=crd))
        for condition in current["status"].get("conditions") or []:
            if (condition["type"], condition["status"]) == ("NamesAccepted", "False"):
                raise UsageError(f"The CRD {crd} cannot be served: {condition['message']}. Rename it.")

    def _in_a_readable_version(self, reference: str, resource: Resource, use: Callable[[Resource], T]) -> T:
        """While conversion is down, a name without a version means the stored one, as it does to the recorder."""
        try:
            return use(resource)
        except ApiError as error:
            if not is_failed_conversion(error) or split_reference(reference)[0].lower() in resource.versioned_spellings:
                raise
            for version in self.discovery.versions(resource.name)[1:]:
                try:
                    return use(version)
                except ApiError as another:
                    if not is_failed_conversion(another):
                        raise
            raise

    def _apply_on_server(self, path: str, body: Object) -> Object | None:
        """None if a list repeats a key, such as an env name or a port, which only server-side apply refuses."""
        query = {"fieldManager": APPLIER, "force": "true", "fieldValidation": "Strict"}
        try:
            return self.connection.request("PATCH", path, without_nulls(body), query=query, headers=_APPLY)
        except ApiError as error:
            if "duplicate entries for key" not in str(error):
                raise
            return None

    def _prepare(self, obj: Object, namespace: str | None) -> tuple[Resource, str, Object]:
        resource = self.discovery.of_kind(obj["apiVersion"], obj["kind"])
        body = portable(obj)
        metadata = body["metadata"]
        own = metadata.pop("namespace", None)
        if resource.namespaced and own and namespace and own != namespace:
            raise UsageError(
                f"{obj['kind']} {metadata.get('name')} is in namespace '{own}', not '{namespace}'. Name only one."
            )
        self.before_write(resource)
        return resource, own or namespace or "default", body

    def _written(self, resource: Resource, stored: Object, *, is_new: bool) -> Object:
        if is_new:
            self.on_created(resource, stored)
        if resource.name == CRDS:
            self.await_served([stored], are_new=is_new)
        return stored
