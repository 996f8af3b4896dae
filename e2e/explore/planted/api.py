"""A client for the default namespace, on the standard library alone so that an operator starts at once."""

import base64
import http.client
import json
import os
import ssl
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit


class ApiError(Exception):
    """Its `status` is None if no answer came."""

    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


class Api:
    def __init__(self):
        config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
        cluster = config["clusters"][0]["cluster"]
        self._server = urlsplit(cluster["server"])
        self._token = config["users"][0]["user"]["token"]
        self._tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())

    def get(self, resource, name):
        return self._request("GET", f"{resource}/{name}", tolerate=404)

    def list(self, resource, selector):
        return self._request("GET", f"{resource}?labelSelector={selector}")

    def watch(self, resource, selector, version):
        for line in self._lines("GET", f"{resource}?labelSelector={selector}&watch=true&resourceVersion={version}"):
            event = json.loads(line)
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
            return json.loads(b"".join(self._lines(method, path, body)))
        except ApiError as error:
            if error.status != tolerate:
                raise
            return None

    def _lines(self, method, path, body=None):
        url = f"{self._server.path}/api/v1/namespaces/default/{path}"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            with closing(http.client.HTTPSConnection(self._server.netloc, context=self._tls)) as connection:
                connection.request(method, url, body and json.dumps(body), headers)
                response = connection.getresponse()
                if response.status >= 300:
                    raise ApiError(response.status, response.read().decode())
                for line in response:
                    if not line.endswith(b"\n"):
                        raise ApiError(None, "the answer was cut short")
                    yield line
        except (OSError, http.client.HTTPException) as error:
            raise ApiError(None, repr(error)) from error
