"""A raw-JSON API client: every request is sent once and has a deadline.

This is the package's only importer of `kubernetes`. The import is slow, so it waits until first use.
"""

import ipaddress
import json
import ssl
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode, urlsplit

import urllib3
import yaml

from .objects import Key, Object, Resource, key_of
from .sockets import Sockets

DEFAULT_TIMEOUT = 30.0
# The server ends each watch after this long, so a longer silence means that the connection is dead.
WATCH_LIFETIME = 300

_loading = threading.Lock()


class KubeconfigError(Exception):
    """The kubeconfig cannot be used."""


class ClientError(Exception):
    """A request failed."""


class TransportError(ClientError):
    """No answer came. The request may still have been carried out."""


class ApiError(ClientError):
    """The server answered with an error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    """Swallow an ApiError with one of these HTTP statuses."""
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise


def parse_quantity(quantity: str | int | float) -> Decimal:
    """The value of a quantity such as "250m" or "1Gi". Raises ValueError if it is not one."""
    from kubernetes.utils import parse_quantity as parse

    return Decimal(parse(quantity))


class Watch:
    """An open watch. Yields (type, object) until the server ends it or any thread calls `close`."""

    def __init__(self, response: urllib3.BaseHTTPResponse, description: str) -> None:
        self._response = response
        self._description = description
        self._closed = False

    def __iter__(self) -> Iterator[tuple[str, Object]]:
        pending = b""
        try:
            with _transport(self._description):
                for chunk in self._response.stream(None):
                    *lines, pending = (pending + chunk).split(b"\n")
                    for event in map(json.loads, lines):
                        obj = event["object"]
                        if event["type"] == "ERROR":
                            raise ApiError(obj.get("code", 500), f"{self._description}: {obj.get('message')}")
                        yield event["type"], obj
        except TransportError:
            if not self._closed:
                raise
        finally:
            self._response.close()

    def close(self) -> None:
        self._closed = True
        # Closing the response would block behind its reader. These errors mean that it has ended already.
        with suppress(OSError, ValueError, RuntimeError):
            self._response.shutdown()


class Client:
    """Safe to share between threads."""

    def __init__(self, configuration: Any, tls: ssl.SSLContext, timeout: float) -> None:
        self._configuration = configuration
        self._tls = tls
        self._timeout = timeout
        self._pool = _pool_manager(configuration, tls)
        self._sockets = Sockets(self._pool)

    @classmethod
    def from_path(cls, path: str | Path, timeout: float = DEFAULT_TIMEOUT) -> Self:
        from kubernetes.config import load_kube_config

        return cls(*_load(load_kube_config, lambda: str(path), f"kubeconfig {path}"), timeout)

    @classmethod
    def from_content(cls, content: str | bytes, timeout: float = DEFAULT_TIMEOUT) -> Self:
        from kubernetes.config import load_kube_config_from_dict

        return cls(*_load(load_kube_config_from_dict, lambda: yaml.safe_load(content), "kubeconfig"), timeout)

    def clone(self) -> Self:
        """A client of the same cluster that has its own connections, and is closed on its own."""
        return type(self)(self._configuration, self._tls, self._timeout)

    def close(self) -> None:
        """Fail the requests in flight, the open watches and every later request with TransportError."""
        self._sockets.abort()
        self._pool.clear()

    def version(self) -> str:
        return str(self._call("GET", "/version")["gitVersion"])

    def get(self, resource: Resource, key: Key) -> Object:
        return self._call("GET", resource.path(*key))

    def list(
        self,
        resource: Resource,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        resource_version: str = "",
    ) -> Object:
        """The list object, of all namespaces unless one is named."""
        query = _query(labelSelector=labels, fieldSelector=fields, resourceVersion=resource_version)
        listing = self._call("GET", resource.path(namespace) + query)
        # Unlike watch events, the items of built-in lists leave out their type.
        type_meta = {"apiVersion": resource.api_version, "kind": resource.kind}
        return listing | {"items": [type_meta | item for item in listing.get("items") or ()]}

    def create(self, resource: Resource, obj: Object, subresource: str = "") -> Object:
        """With a subresource, such as "binding", `obj` is named after the object that it belongs to."""
        metadata = obj["metadata"]
        name = metadata["name"] if subresource else ""
        return self._call("POST", resource.path(metadata.get("namespace", ""), name, subresource), obj)

    def update(self, resource: Resource, obj: Object, subresource: str = "") -> Object:
        return self._call("PUT", resource.path(*key_of(obj), subresource), obj)

    def patch(
        self, resource: Resource, key: Key, patch: Any, subresource: str = "", *, strategic: bool = False
    ) -> Object:
        """A list is a JSON patch. A dict is a merge patch, or a strategic one."""
        flavour = "json" if isinstance(patch, list) else "strategic-merge" if strategic else "merge"
        return self._call("PATCH", resource.path(*key, subresource), patch, f"{flavour}-patch+json")

    def delete(
        self,
        resource: Resource,
        key: Key,
        *,
        uid: str | None = None,
        resource_version: str | None = None,
        grace_period: int | None = None,
    ) -> None:
        """Dependants go too. `uid` and `resource_version` are preconditions: a mismatch gives 409."""
        options = {
            "propagationPolicy": "Background",
            "preconditions": {"uid": uid, "resourceVersion": resource_version},
            "gracePeriodSeconds": grace_period,
        }
        self._call("DELETE", resource.path(*key), options)

    def watch(
        self,
        resource: Resource,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        resource_version: str = "",
    ) -> Watch:
        """Return once the response headers have arrived. The client's timeout covers only that part."""
        target = resource.path(namespace) + _query(
            watch="true",
            allowWatchBookmarks="true",
            timeoutSeconds=str(WATCH_LIFETIME),
            labelSelector=labels,
            fieldSelector=fields,
            resourceVersion=resource_version,
        )
        description = f"watch {resource.plural}"
        with _transport(description):
            response = self._send("GET", target)
            if sock := getattr(response.connection, "sock", None):
                sock.settimeout(WATCH_LIFETIME + self._timeout)
        return Watch(response, description)

    def _call(self, method: str, target: str, body: Any = None, media: str = "json") -> Object:
        with _transport(f"{method} {target}"):
            answer: Object = json.loads(self._send(method, target, body, media).data)
        return answer

    def _send(self, method: str, target: str, body: Any = None, media: str = "json") -> urllib3.BaseHTTPResponse:
        headers = {"Accept": "application/json", "Content-Type": f"application/{media}"}
        headers |= {auth["key"]: auth["value"] for auth in self._configuration.auth_settings().values()}
        response = self._pool.urlopen(
            method,
            self._configuration.host + target,
            body=None if body is None else json.dumps(body).encode(),
            headers=headers,
            timeout=self._timeout,
            retries=False,
            redirect=False,
            preload_content=False,
        )
        if response.status >= 300:
            message = response.data.decode(errors="replace")
            with suppress(ValueError, LookupError, TypeError):
                message = json.loads(message)["message"]
            raise ApiError(response.status, f"{method} {target}: {message}")
        return response


@contextmanager
def _transport(description: str) -> Iterator[None]:
    try:
        yield
    except (urllib3.exceptions.HTTPError, OSError, json.JSONDecodeError) as error:
        raise TransportError(f"{description}: {error}") from error


def _query(**parameters: str) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"?{query}" if query else ""


def _load(loader: Callable[..., None], source: Callable[[], Any], label: str) -> tuple[Any, ssl.SSLContext]:
    from kubernetes.client import Configuration

    configuration = Configuration()
    # The loader spills keys to files that it shares between threads, and that would outlive a SIGKILL.
    with _loading, tempfile.TemporaryDirectory() as spill:
        try:
            loader(source(), client_configuration=configuration, persist_config=False, temp_file_path=spill)
            tls = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
            if configuration.cert_file:
                tls.load_cert_chain(configuration.cert_file, configuration.key_file)
        except Exception as error:  # a malformed document raises nearly anything
            raise KubeconfigError(f"{label} is not usable: {error}") from error
    if not configuration.verify_ssl:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    return configuration, tls


def _pool_manager(configuration: Any, tls: ssl.SSLContext) -> urllib3.PoolManager:
    from kubernetes.client.rest import should_bypass_proxies

    options: dict[str, Any] = {"ssl_context": tls, "cert_reqs": tls.verify_mode, "maxsize": 16}
    if configuration.tls_server_name:
        options["server_hostname"] = configuration.tls_server_name
    host = configuration.host
    if not configuration.proxy or _is_loopback(host) or should_bypass_proxies(host, configuration.no_proxy or ""):
        return urllib3.PoolManager(**options)
    return urllib3.ProxyManager(configuration.proxy, **options)


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
