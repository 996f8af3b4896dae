"""Asks a cluster what a check needs to know, and its history does not hold."""

from unkind.checks.schema import Schema
from unkind.kube.discovery import UnknownResource
from unkind.kube.openapi import published_schema
from unkind.model.errors import ApiError
from unkind.run.cluster import RecordedCluster


class LiveWitness:
    def __init__(self, cluster: RecordedCluster) -> None:
        self._cluster = cluster
        self._schemas: dict[str, Schema] = {}  # the last that were had, for when a fault keeps the apiserver down

    def catch_up(self, resource: str) -> None:
        self._cluster.drain([resource])

    def has_namespace(self, name: str) -> bool:
        if self._cluster.recorder.outages:
            return False
        plane = self._cluster.plane
        try:
            plane.connection.request("GET", plane.discovery.named("namespaces").path(name=name))
        except ApiError as error:
            if error.status not in (400, 403, 404):
                raise
            return False
        return True

    def schema(self, spelling: str) -> Schema | None:
        if not self._cluster.recorder.outages:
            plane = self._cluster.plane
            try:
                published = published_schema(plane.connection, plane.discovery.named(spelling))
            except UnknownResource:  # its CRD is gone
                published = None
            if published:
                self._schemas[spelling] = Schema(*published)
        return self._schemas.get(spelling)
