"""Asks a cluster what a check needs to know, and its history does not hold."""

from unkind.checks.schema import Schema
from unkind.kube.discovery import UnknownResource
from unkind.kube.openapi import published_schema
from unkind.lab.site import Site
from unkind.model.errors import ApiError


class LiveWitness:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._schemas: dict[str, Schema] = {}  # the last that were had, for when a fault keeps the apiserver down

    def catch_up(self, resource: str) -> None:
        self._site.drain([resource])

    def has_namespace(self, name: str) -> bool:
        if self._site.recorder.outages:
            return False
        plane = self._site.plane
        try:
            plane.connection.request("GET", plane.discovery.named("namespaces").path(name=name))
        except ApiError as error:
            if error.status not in (400, 403, 404):
                raise
            return False
        return True

    def schema(self, spelling: str) -> Schema | None:
        if not self._site.recorder.outages:
            plane = self._site.plane
            try:
                published = published_schema(plane.connection, plane.discovery.named(spelling))
            except UnknownResource:  # its CRD is gone
                published = None
            if published:
                self._schemas[spelling] = Schema(*published)
        return self._schemas.get(spelling)
