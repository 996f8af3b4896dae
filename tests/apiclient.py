"""The API client of the tests, the benchmarks and the planted operators.

It is on the standard library alone, so that an operator starts at once and little of what is timed is its own.
It never retries. If no whole answer comes, it raises an OSError: TimeoutError or ConnectionError, as a rule.
"""

import base64
import contextlib
import http.client
import json
import select
import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit

CONFIGMAPS = "/api/v1/namespaces/default/configmaps"


class Client:
    def __init__(self, kubeconfig, *, keep_alive=True, certificate=False):
        """It shows the kubeconfig's client certificate only if told to, so that a test can come as a stranger."""
        config = json.loads(Path(kubeconfig).read_text())
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        self.server, self.token = cluster["server"], user.get("token")
        self.tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        if certificate and "client-key-data" in user:
            import tempfile  # slow to import

            with tempfile.NamedTemporaryFile(buffering=0) as file:
                file.write(b"".join(base64.b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key")))
                self.tls.load_cert_chain(file.name)
        self._url, self._keep_alive, self._idle = urlsplit(self.server), keep_alive, []

    def connect(self):
        """Makes the handshake now, so that the next request does not."""
        self._idle.append(self._connection(None))

    def request(self, method, path, body=None, timeout=None, headers=None, preload_content=True):
        """Without `preload_content`, the answer is there to be iterated, line by line."""
        own = {"Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"}
        own |= {"Authorization": f"Bearer {self.token}"} if self.token else {}
        data = None if body is None else json.dumps(body, separators=(",", ":"), ensure_ascii=False).encode()
        connection = self._connection(timeout)
        with _closing_on_failure(connection):
            connection.request(method, self._url.path + path, data, own | (headers or {}))
            answer = Answer(connection)
            if preload_content:
                answer.read()
                if self._keep_alive and connection.sock:
                    self._idle.append(connection)
                else:
                    connection.close()
        return answer

    def close(self):
        self._keep_alive = False
        while self._idle:
            self._idle.pop().close()

    def _connection(self, timeout):
        with contextlib.suppress(IndexError):  # none is idle
            while _is_dropped(connection := self._idle.pop()):
                connection.close()
            if connection.sock.gettimeout() != timeout:
                connection.sock.settimeout(timeout)
            return connection
        connection = http.client.HTTPSConnection(self._url.netloc, timeout=timeout, context=self.tls)
        with _closing_on_failure(connection):
            connection.connect()
        return connection


class Answer:
    def __init__(self, connection):
        self._connection, self._socket = connection, connection.sock
        self._response = connection.getresponse()
        self.status, self.headers, self.data = self._response.status, self._response.headers, None

    def read(self):
        if self.data is None:
            with _closing_on_failure(self._connection):
                self.data = self._response.read()
        return self.data

    def json(self):
        return json.loads(self.read())

    def __iter__(self):
        rest = b""
        with contextlib.closing(self), _closing_on_failure(self._connection):
            while chunk := self._response.read1(1 << 16):
                *lines, rest = (rest + chunk).split(b"\n")
                yield from lines
        if rest:
            raise ConnectionError("The answer was cut short.")

    def shutdown(self):
        """Ends a read that another thread waits in."""
        self._socket.shutdown(socket.SHUT_RD)

    def close(self):
        self._response.close()
        self._connection.close()


def _is_dropped(connection):
    """TLS may send session tickets after a handshake, so being readable proves nothing by itself."""
    poll = select.poll()
    poll.register(connection.sock, select.POLLIN)
    if not poll.poll(0):
        return False
    connection.sock.setblocking(False)
    try:
        connection.sock.recv(1)
    except OSError as error:
        return not isinstance(error, ssl.SSLWantReadError)
    return True


@contextlib.contextmanager
def _closing_on_failure(connection):
    try:
        yield
    except (http.client.HTTPException, ssl.SSLError) as error:
        connection.close()
        raise ConnectionError(repr(error)) from error
    except OSError:
        connection.close()
        raise
