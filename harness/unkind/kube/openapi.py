"""The schemas that an apiserver publishes."""

from unkind.kube.connection import Connection
from unkind.kube.discovery import Resource
from unkind.model.errors import ApiError
from unkind.model.objects import Object

# A document's address holds a hash of its content, so clusters can share it.
_by_address: dict[str, dict[str, Object]] = {}


def published_schema(connection: Connection, resource: Resource) -> tuple[Object, dict[str, Object]] | None:
    """The resource's schema and the definitions that it refers to, or None if the cluster does not tell."""
    group_version = f"{'apis' if resource.group else 'api'}/{resource.api_version}"
    try:
        if not (entry := connection.request("GET", "/openapi/v3").get("paths", {}).get(group_version)):
            return None
        address = f"/openapi/v3/{group_version}?{entry['serverRelativeURL'].partition('?')[2]}"
        if address not in _by_address:
            _by_address[address] = connection.request("GET", address).get("components", {}).get("schemas", {})
    except ApiError as error:
        if error.status in (301, 403, 404, 503):  # changed meanwhile, denied, or an extension that is down
            return None
        raise
    kind = {"group": resource.group, "version": resource.version, "kind": resource.kind}
    definitions = _by_address[address]
    roots = (schema for schema in definitions.values() if kind in schema.get("x-kubernetes-group-version-kind", ()))
    return next(((root, definitions) for root in roots), None)
