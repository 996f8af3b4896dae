"""An apiserver and the credentials for it. The only importer of `kubernetes`."""

import base64
import json
import re
import ssl
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import orjson
import urllib3

from unkind.model.errors import ApiError, HarnessError, UsageError
from unkind.model.objects import Object
from unkind.model.redaction import SECRETS
from unkind.system.certificates import KeyPair

REQUEST_TIMEOUT = 60
_SECRETS_PATH = re.compile(r"/api/v1/(namespaces/[^/]+/)?secrets\b")
_ECHOED_SECRET = re.compile(r'"(?:\{|\[|map\[)(?:[^"\\]|\\.)*"')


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
        self._key = Path(self._settings.key_file).read_text(errors="replace") if self._settings.key_file else ""

    def credentials(self) -> dict[str, str]:
        token = self._settings.get_api_key_with_prefix("BearerToken")
        for credential in (self._key, (token or "").removeprefix("Bearer ")):
            SECRETS.remember(credential)  # each time, because a connection outlives a run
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
        encoded = encode(body)
        if encoded:
            _learn(path, body, encoded)
        try:
            response = self._pool.request(
                method,
                self.server + with_query(path, query),
                body=encoded,
                headers={**JSON_HEADERS, **self.credentials(), **(headers or {})},
                timeout=timeout,
                retries=False,
            )
        except urllib3.exceptions.HTTPError as error:
            raise Unreachable(f"The apiserver at {self.server} did not answer {method} {path}: {error}") from None
        return decode(method, path, response.status, response.data, body)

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


def decode(method: str, path: str, status: int, data: bytes, sent: Any = None) -> Object:
    try:
        answer = orjson.loads(data)
    except ValueError:
        answer = None
    if not isinstance(answer, dict):
        answer = {"message": data.decode(errors="replace").strip()}
    if status >= 300:
        reason = str(answer.get("message"))
        if path.endswith("/eviction") and status == 429:  # only its causes name the budget
            causes = (answer.get("details") or {}).get("causes") or []
            reason = " ".join([reason, *(f"{cause.get('message', '').rstrip('.')}." for cause in causes)])
        reason = _without_echo(reason, sent) if _SECRETS_PATH.match(path) else reason
        raise ApiError(status, f"{method} {path} was refused with {status}: {SECRETS.text(reason)}")
    if _SECRETS_PATH.match(path) or path.endswith("/token"):
        SECRETS.anything(answer)  # the test may quote it before the recorder has seen it
    return answer


def _learn(path: str, body: Any, encoded: bytes) -> None:
    """Before it is sent: the recorder sees a write later, and a refused one never."""
    if isinstance(body, dict) and isinstance(metadata := body.get("metadata"), dict):
        SECRETS.spare(metadata.get("name"), metadata.get("namespace"))
    if _SECRETS_PATH.match(path):
        SECRETS.secret(body)
    elif SECRETS.may_hold_secret(encoded):
        SECRETS.anything(body)


def _without_echo(reason: str, sent: Any) -> str:
    """A refusal may quote the whole Secret, or a value that is too short to be looked for everywhere."""
    reason = _ECHOED_SECRET.sub(lambda echo: SECRETS.mask(echo[0]), reason)
    for value in _hidden(sent, SECRETS.secret(sent)) if sent else ():
        quoted = rf"""(?:(?<=["':])|(?<=got )){re.escape(value)}(?![\w/-])"""
        reason = re.sub(quoted, SECRETS.mask(value), reason) if value and value in reason else reason
    return reason


def _hidden(real: Any, clean: Any) -> Iterator[str]:
    if isinstance(clean, dict):
        for key, part in clean.items():
            yield from _hidden(real[key], part)
    elif isinstance(clean, list):
        for pair in zip(real, clean, strict=True):
            yield from _hidden(*pair)
    elif real != clean:
        yield str(real)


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
