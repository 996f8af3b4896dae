"""What the operators ask of the default namespace."""

import json
import os
import re
import sys
from contextlib import closing, contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[3] / "tests"))  # the operators run as plain scripts

from apiclient import Client

GROUPS = {"leases": "/apis/coordination.k8s.io/v1", "widgets": "/apis/field.unkind.test/v1"}


class ApiError(Exception):
    """Its `status` is None if no answer came."""

    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


class Api:
    def __init__(self):
        self._client = Client(os.environ["KUBECONFIG"], keep_alive=False)

    def get(self, resource, name):
        return self._request("GET", f"{resource}/{name}", tolerate=404)

    def list(self, resource, selector, version=""):
        return self._request("GET", f"{resource}?labelSelector={selector}&resourceVersion={version}")

    def watch(self, resource, selector, version):
        path = f"{resource}?labelSelector={selector}&watch=true&resourceVersion={version}"
        with self._answer("GET", path, preload_content=False) as answer:
            for event in map(json.loads, answer):
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], event["object"]["message"])
                yield event["type"], event["object"]

    def create(self, resource, obj):
        """None if it exists already."""
        return self._request("POST", resource, obj, tolerate=409)

    def update(self, resource, obj):
        return self._request("PUT", f"{resource}/{obj['metadata']['name']}", obj)

    def delete(self, resource, name):
        """None if it is gone already."""
        return self._request("DELETE", f"{resource}/{name}", tolerate=404)

    def _request(self, method, path, body=None, tolerate=0):
        try:
            with self._answer(method, path, body) as answer:
                return answer.json()
        except ApiError as error:
            if error.status != tolerate:
                raise
            return None

    @contextmanager
    def _answer(self, method, path, body=None, **options):
        try:
            group = GROUPS.get(re.match(r"\w+", path)[0], "/api/v1")
            answer = self._client.request(method, f"{group}/namespaces/default/{path}", body, **options)
            with closing(answer):
                if answer.status >= 300:
                    raise ApiError(answer.status, answer.read().decode())
                yield answer
        except OSError as error:
            raise ApiError(None, repr(error)) from error
