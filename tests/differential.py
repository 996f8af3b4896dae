"""Runs a client against the apiserver and through the proxy, each in a namespace of its own, to compare what it saw."""

import hashlib
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

_VARYING = {
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "UID",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ": "TIME",
    r'(?<=resourceVersion": ")\d+': "REVISION",
    r'(?<=continue": ")[\w-]+': "TOKEN",
    r"\b\d+s\b": "AGE",
}


def environment(kubeconfig, **more):
    return os.environ | {"KUBECONFIG": str(kubeconfig), "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", **more}


def printed_by(command, kubeconfig, **variables):
    result = subprocess.run(command, env=environment(kubeconfig, **variables), capture_output=True, timeout=90)
    assert result.returncode == 0, result.stderr.decode()[-3000:]
    return json.loads(result.stdout)


def both_ways(kube, operator, client, prefix="way"):
    """What `client(kubeconfig, namespace)` returns directly and through the proxy, but for what must differ."""

    def see(kubeconfig, namespace):
        kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
        text = json.dumps(client(kubeconfig, namespace)).replace(namespace, "NAMESPACE")
        return json.loads(text, object_hook=_comparable)

    with ThreadPoolExecutor() as threads:
        seen = threads.map(see, (kube.kubeconfig, operator.kubeconfig), (f"{prefix}-1", f"{prefix}-2"))
        return [json.loads(_steady(json.dumps(each))) for each in seen]


def digest(text):
    """In place of a long text, which would drown a difference."""
    return text if len(text) < 20_000 else hashlib.sha256(text.encode()).hexdigest()


def _comparable(mapping):
    if mapping.get("managedFields"):  # sorted by the second in which each was written
        mapping["managedFields"].sort(key=lambda entry: (entry["manager"], entry["operation"]))
    return {key: digest(value) if isinstance(value, str) else value for key, value in mapping.items()}


def _steady(text):
    for pattern, word in _VARYING.items():
        text = re.sub(pattern, word, text)
    return text
