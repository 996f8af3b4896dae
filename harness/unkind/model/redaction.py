"""Keeps secret values out of everything that is written down."""

import base64
import binascii
import hashlib
import os
import re
from typing import Any

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_CREDENTIAL = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}",
    re.DOTALL,
)
_SHORTEST_TRACKED = 8  # replacing a value such as "true" everywhere would garble the history
_MOST_TRACKED = 2000


class Redactor:
    """Replaces a secret by a keyed digest: a change of value stays visible, and guesses cannot be tested."""

    def __init__(self) -> None:
        self._key = os.urandom(16)
        self._known: dict[str, str] = {}
        self._probes: frozenset[str] = frozenset()

    def mask(self, value: object) -> str:
        digest = hashlib.blake2s(repr(value).encode(), key=self._key, digest_size=4)
        return f"<redacted {digest.hexdigest()}>"

    def remember(self, value: str) -> None:
        """Have `value` replaced wherever it turns up from now on."""
        if len(value) >= _SHORTEST_TRACKED and value not in self._known and len(self._known) < _MOST_TRACKED:
            self._known = {**self._known, value: self.mask(value)}
            self._probes |= {_probe(value)}

    def may_hold_secret(self, encoded: str) -> bool:
        """A quick test on JSON text, so that ordinary objects need not be walked."""
        if "PRIVATE KEY" in encoded or "eyJ" in encoded or "Secret" in encoded or '"Token' in encoded:
            return True
        return any(probe in encoded for probe in self._probes)

    def text(self, text: str) -> str:
        for value, mask in self._known.items():
            text = text.replace(value, mask)
        return _CREDENTIAL.sub(lambda found: self.mask(found[0]), text)

    def secret(self, body: Any) -> Any:
        """A Secret, or a merge patch or JSON patch of one."""
        if isinstance(body, list):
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
        return {key: self.anything(value) for key, value in clean.items()}

    def anything(self, value: Any) -> Any:
        if isinstance(value, str):
            embeds_secret = re.search(r'"kind"\s*:\s*"Secret"', value) and re.search(r'[dD]ata"\s*:', value)
            return self.mask(value) if embeds_secret else self.text(value)
        if isinstance(value, list):
            return [self.anything(item) for item in value]
        if not isinstance(value, dict):
            return value
        if value.get("kind") == "Secret":
            return self.secret(value)
        if value.get("kind") in ("TokenRequest", "TokenReview"):
            return {key: self.mask(part) if key in ("spec", "status") else part for key, part in value.items()}
        return {key: self.anything(item) for key, item in value.items()}

    def _patch_operation(self, operation: Any) -> Any:
        if not isinstance(operation, dict) or "value" not in operation:
            return operation
        encoded = str(operation.get("path")).startswith("/data")
        return {**operation, "value": self._values(operation["value"], encoded=encoded)}

    def _values(self, values: Any, *, encoded: bool) -> Any:
        if isinstance(values, dict):
            return {key: self._values(value, encoded=encoded) for key, value in values.items()}
        if isinstance(values, str):
            self.remember(values)
            try:
                plain = values.encode()
                self.remember((base64.b64decode(plain) if encoded else base64.b64encode(plain)).decode().strip())
            except (binascii.Error, UnicodeError):
                pass  # not text, so it cannot turn up as text
        return None if values is None else self.mask(values)


def _probe(value: str) -> str:
    """The start of a value, up to the first character that JSON would escape."""
    return re.split(r'["\\\x00-\x1f]', value[:32], maxsplit=1)[0]
