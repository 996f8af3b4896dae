"""An apiserver and the credentials for it. The only importer of `kubernetes`."""

import base64
import json
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import orjson
import urllib3

from unkind.model.errors import ApiError, HarnessError, UsageError
from unkind.model.objects import Object
from unkind.system.certificates import KeyPair

REQUEST_TIMEOUT = 60


class Unreachable(HarnessError):
    """The request got no answer."""


class Connection:
    def __init__(self, kubeconfig: Path, private: Path) -> None:
        """`private` is a folder for the key files that the client library unpacks."""
        from kubernetes import client, config  # slow to import: by now the apiserver is starting meanwhile

        self._settings = client.Configuration()
        try:
            config.load_kube_config(
                str(kubeconfig), None, self._settings, persist_config=False, temp_file_path=str(private)
            )
        except config.ConfigException as error:
            raise UsageError(f"Cannot use {kubeconfig}: {error}") from None
        self._settings.retries = False  # a silently repeated write would not be the test that was written
        self._settings.proxy = None
        self._settings.connection_pool_maxsize = 8
        self._pool = client.ApiClient(self._settings).rest_client.pool_manager
        self.server: str = self._settings.host.rstrip("/")
        self.server_name: str | None = self._settings.tls_server_name

    def credentials(self) -> dict[str, str]:
        token = self._settings.get_api_key_with_prefix("BearerToken")
        return {"Authorization": token} if token else {}

    def tls(self, *, with_identity: bool = True) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self._settings.ssl_ca_cert)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # older clusters' CAs lack what 3.13 asks for
        if not self._settings.verify_ssl:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if with_identity and self._settings.cert_file:
            context.load_cert_chain(self._settings.cert_file, self._settings.key_file)
        return context

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = REQUEST_TIMEOUT,
    ) -> Object:
        try:
            response = self._pool.request(
                method,
                self.server + with_query(path, query),
                body=encode(body),
                headers={**JSON_HEADERS, **self.credentials(), **(headers or {})},
                timeout=timeout,
                retries=False,
            )
        except urllib3.exceptions.HTTPError as error:
            raise Unreachable(f"The apiserver at {self.server} did not answer {method} {path}: {error}") from None
        return decode(method, path, response.status, response.data)

    def close(self) -> None:
        self._pool.clear()


JSON_HEADERS = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "unkind"}
MERGE_PATCH = {"Content-Type": "application/merge-patch+json"}
STRATEGIC_PATCH = {"Content-Type": "application/strategic-merge-patch+json"}
JSON_PATCH = {"Content-Type": "application/json-patch+json"}
METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"}


def with_query(path: str, query: Mapping[str, object] | None) -> str:
    given = {key: value for key, value in (query or {}).items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


def encode(body: Any) -> bytes | None:
    try:
        return None if body is None else orjson.dumps(body, option=orjson.OPT_NON_STR_KEYS)
    except TypeError as error:
        raise UsageError(f"An object holds only dicts, lists, text, numbers and booleans: {error}.") from None


def decode(method: str, path: str, status: int, data: bytes) -> Object:
    try:
        answer = orjson.loads(data)
    except ValueError:
        answer = None
    if not isinstance(answer, dict):
        answer = {"message": data.decode(errors="replace").strip()}
    if status >= 300:
        raise ApiError(status, f"{method} {path} was refused with {status}: {answer.get('message')}")
    return answer


def write_kubeconfig(path: Path, server: str, authority: bytes, identity: str | KeyPair) -> Path:
    """A self-contained kubeconfig for a bearer token or a client certificate."""

    def embedded(data: bytes) -> str:
        return base64.b64encode(data).decode()

    if isinstance(identity, str):
        user = {"token": identity}
    else:
        user = {
            "client-certificate-data": embedded(identity.certificate),
            "client-key-data": embedded(identity.key),
        }
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "unkind",
        "clusters": [
            {
                "name": "unkind",
                "cluster": {"server": server, "certificate-authority-data": embedded(authority)},
            }
        ],
        "users": [{"name": "unkind", "user": user}],
        "contexts": [{"name": "unkind", "context": {"cluster": "unkind", "user": "unkind", "namespace": "default"}}],
    }
    path.touch(0o600)
    path.write_text(json.dumps(config, indent=2))
    return path
