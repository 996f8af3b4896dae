"""Keeps secret values out of everything that is written down or shown, and leaves every identity as it is."""

import base64
import binascii
import hashlib
import os
import re
from collections.abc import Iterator
from typing import Any

from unkind.model.sightings import SHORTEST, KnownValues, Span

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_MASK = re.compile(r"(<redacted [0-9a-f]{8}>)")
_KEY_OR_JWT = re.compile(
    r"""-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[\w\s\\+/=.:,'"]|-(?!----))*+(?:-----END [A-Z ]*PRIVATE KEY-----)?"""
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"
)
_USER_KEYS = ("token", "id-token", "refresh-token", "access-token", "client-secret", "client-key-data", "password")
_ASSIGNED = r"""\\*["']?[ \t]*[:=][ \t]*\\*["']?([^\s"'\\,<}]{8,})"""
_IN_KUBECONFIG = re.compile(f"(?:{'|'.join(_USER_KEYS)}){_ASSIGNED}")
_IN_SETTINGS = re.compile(f"(?:token|password|secret|key|auth){_ASSIGNED}", re.IGNORECASE)
# How a PEM file and a kubeconfig, in YAML or JSON, begin in base64.
_ENCODED_OPENINGS = ("LS0tLS1CRUdJTi", "YXBpVmVyc2lvbj", "Y2x1c3RlcnM6", "a2luZDogQ29uZmln", "eyJ", "ewog")
_ENCODED_FILE = re.compile(f"(?:{'|'.join(_ENCODED_OPENINGS)})[A-Za-z0-9+/]{{16,}}={{0,2}}")
_SIGNS = [sign.encode() for sign in ("PRIVATE KEY", "Secret", '"Token', "users", "key-data", *_ENCODED_OPENINGS)]

_TOKEN = re.compile(r"\w(?:[\w.-]*\w)?")
_LONGEST_NAME = 253
_OBJECT_NAME = re.compile(r"[a-z0-9][-a-z0-9.:]*")
_FREE_FORM = ("data", "stringData", "binaryData", "annotations")  # where a key such as "name" means nothing
_IDENTITY = {"apiVersion", "apiGroup", "kind", "uid", "resourceVersion", "ownerReferences", "managedFields"}
_IDENTITY |= {"finalizers", "labels", "selector", "matchLabels", "matchExpressions", "nodeSelector"}
_NAMING = {"name", "generateName", "namespace", "nodeName", "serviceAccountName", "secretName", "claimName"}
_NAMING |= {"group", "plural", "singular", "resource", "resources", "resourceNames", "kubernetes.io/metadata.name"}


class Redactor:
    """Replaces a secret by a keyed digest: a change of value stays visible, and guesses cannot be tested."""

    def __init__(self) -> None:
        self._key = os.urandom(16)
        self.forget()

    def forget(self) -> None:
        self._known = KnownValues()
        self._names: set[str] = set()

    @property
    def learnt(self) -> int:
        return len(self._known)

    def mask(self, value: object) -> str:
        digest = hashlib.blake2s(repr(value).encode(), key=self._key, digest_size=4)
        return f"<redacted {digest.hexdigest()}>"

    def remember(self, value: str) -> None:
        """Have `value`, each of its lines and any password in it replaced wherever they turn up."""
        if value not in self._known and not _MASK.fullmatch(value):
            parts = {value.strip(), *map(str.strip, value.splitlines()), *_IN_SETTINGS.findall(value)}
            for part in [*(part for part in parts if len(part) >= SHORTEST), value]:
                self._known.add(part)

    def spare(self, *names: object) -> None:
        """These name something, so messages keep them, even if a Secret holds the same word."""
        self._names.update([name for name in names if isinstance(name, str)])

    def may_hold_secret(self, encoded: bytes) -> bool:
        """A quick test on JSON text, so that ordinary objects need not be walked."""
        return any(sign in encoded for sign in _SIGNS) or self._known.may_be_in(encoded)

    def text(self, text: str) -> str:
        """A message, which may quote a value escaped or in part."""

        def hide(part: str) -> str:
            return self._replace(part, [span for span in self._known.in_message(part) if not self._is_name(part, span)])

        parts = _MASK.split(self._without_credentials(text))
        return "".join(part if index % 2 else hide(part) for index, part in enumerate(parts))

    def shown(self, value: Any) -> Any:
        """A value that a message is about to quote."""
        return value if isinstance(value, str) and value in self._names else self.anything(value)

    def secret(self, body: Any) -> Any:
        """A Secret, or a merge patch or JSON patch of one."""
        if isinstance(body, list | tuple):
            return [self._patch_operation(operation) for operation in body]
        if not isinstance(body, dict):
            return self.mask(body)
        clean = dict(body)
        for part in ("data", "stringData"):
            if part in clean:
                clean[part] = self._values(clean[part], encoded=part == "data")
        metadata = clean.get("metadata")
        if isinstance(metadata, dict) and isinstance(metadata.get("annotations"), dict):
            # Tools other than kubectl keep their own copy of the object in an annotation too.
            annotations = {
                key: self.mask(value) if key == _LAST_APPLIED or "{" in str(value) else value
                for key, value in metadata["annotations"].items()
            }
            clean["metadata"] = {**metadata, "annotations": annotations}
        return {key: part if key in ("data", "stringData") else self._field(key, part) for key, part in clean.items()}

    def anything(self, value: Any, within: str = "") -> Any:
        """An object, or any part of one."""
        if isinstance(value, str):
            return self._string(value)
        if isinstance(value, list | tuple):
            return [self.anything(item, within) for item in value]
        if not isinstance(value, dict):
            return value
        if value.get("kind") == "Secret":
            return self.secret(value)
        if value.get("kind") == "SecretList" and isinstance(value.get("items"), list):
            return {**value, "items": [self.secret(item) for item in value["items"]]}
        if value.get("kind") in ("TokenRequest", "TokenReview"):
            for part in (value.get("spec"), value.get("status")):
                if isinstance(part, dict):
                    self._values(part.get("token"), encoded=False)
            return {key: self.mask(part) if key in ("spec", "status") else part for key, part in value.items()}
        return {key: self._field(key, item, within) for key, item in value.items()}

    def _field(self, key: object, value: Any, within: str = "") -> Any:
        if key == "client-key-data" or (within == "user" and key in _USER_KEYS):
            return self._values(value, encoded=key == "client-key-data")
        if within in _FREE_FORM:
            return self.anything(value, within)
        if key in _IDENTITY or (within == "metadata" and key in _NAMING):
            return value
        if key in _NAMING:
            names = value if isinstance(value, list) else [value]
            if all(isinstance(name, str) and _OBJECT_NAME.fullmatch(name) for name in names):
                return value
        if str(key).endswith("Name") and isinstance(value, str) and value in self._names:
            return value
        return self.anything(value, within if within == "user" else str(key))

    def _string(self, text: str) -> str:
        if len(text) < SHORTEST:
            return text
        if "Secret" in text and re.search(r'"kind"\s*:\s*"Secret"', text) and re.search(r'[dD]ata"\s*:', text):
            return self.mask(text)
        parts = _MASK.split(self._without_credentials(text))
        return "".join(
            part if index % 2 else self._replace(part, self._known.in_field(part)) for index, part in enumerate(parts)
        )

    def _without_credentials(self, text: str) -> str:
        for credential in list(_credentials(text)):
            if "..." not in credential:  # one that was cut may have swept up the words around it
                self.remember(credential)
            text = text.replace(credential, self.mask(credential))
        return text

    def _replace(self, text: str, spans: list[Span]) -> str:
        parts, done = [], 0
        for start, end in spans:
            parts += [text[done:start], self.mask(text[start:end])]
            done = end
        return "".join([*parts, text[done:]])

    def _is_name(self, text: str, span: Span) -> bool:
        start, end = span
        if end - start > _LONGEST_NAME:
            return False
        around = _TOKEN.finditer(text, max(start - _LONGEST_NAME, 0), end + _LONGEST_NAME)
        touched = [token[0] for token in around if token.start() < end and token.end() > start]
        return text[start:end] in self._names or (bool(touched) and self._names.issuperset(touched))

    def _patch_operation(self, operation: Any) -> Any:
        if not isinstance(operation, dict) or "value" not in operation:
            return operation
        path, value = str(operation.get("path")), operation["value"]
        if path.startswith("/metadata"):  # hidden, as it may be a copy of the object, but no value to look for
            return {**operation, "value": self.mask(value)}
        clean = self._values(value, encoded=path.startswith("/data")) if path else self.secret(value)
        return {**operation, "value": clean}

    def _values(self, values: Any, *, encoded: bool) -> Any:
        if isinstance(values, dict):
            return {key: self._values(value, encoded=encoded) for key, value in values.items()}
        if isinstance(values, list):
            return [self._values(value, encoded=encoded) for value in values]
        if values is None or _MASK.fullmatch(text := str(values)):
            return values
        data = _decoded(text) if encoded else None
        if data is None:
            self.remember(text)
        else:
            self._known.add(text)
            try:
                self.remember(data.decode())
            except UnicodeError:
                self._known.add(repr(data)[2:-1])
        return self.mask(values)


def _credentials(text: str) -> Iterator[str]:
    """Those that can be told by their looks."""
    yield from _KEY_OR_JWT.findall(text)
    if "users" in text or "client-key-data" in text:
        yield from _IN_KUBECONFIG.findall(text)
    for encoded in _ENCODED_FILE.findall(text):
        data = _decoded(encoded[: len(encoded) // 4 * 4]) or b""
        if any(_credentials(data.decode(errors="replace"))):
            yield encoded


def _decoded(text: str) -> bytes | None:
    try:
        return base64.b64decode(text.replace("\n", ""), validate=True)
    except (binascii.Error, ValueError):
        return None


# One for the process, as values are formatted in places that know nothing of a run. Each new run empties it.
SECRETS = Redactor()
