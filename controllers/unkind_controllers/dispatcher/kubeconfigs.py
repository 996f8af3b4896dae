"""Worker kubeconfigs, as stored in Secrets."""

import base64

import yaml

from ..runtime.client import KubeconfigError
from ..runtime.objects import Key, Object

# Whoever writes the Secret must not be able to run commands or read files as the dispatcher.
_LOCAL_FIELDS = {
    "cluster": {"certificate-authority"},
    "user": {"auth-provider", "client-certificate", "client-key", "exec", "tokenFile"},
}


def kubeconfig_in(secret: Object | None, key: Key) -> bytes:
    if secret is None:
        raise KubeconfigError(f"Secret {key} does not exist: create it with the key 'kubeconfig'")
    if "kubeconfig" not in secret.get("data", {}):
        raise KubeconfigError(f"Secret {key} lacks the key 'kubeconfig'")
    content = base64.b64decode(secret["data"]["kubeconfig"])
    try:
        document = yaml.safe_load(content)
        local = [
            field
            for section, fields in _LOCAL_FIELDS.items()
            for entry in document.get(f"{section}s") or ()
            for field in entry.get(section) or ()
            if field in fields
        ]
    except (yaml.YAMLError, AttributeError, TypeError, ValueError):
        # The parser's own message would quote the Secret in a status that others can read.
        raise KubeconfigError(f"Secret {key} does not hold a well-formed kubeconfig") from None
    if local:
        raise KubeconfigError(f"the kubeconfig in Secret {key} uses {local[0]!r}: embed the credentials instead")
    return content
