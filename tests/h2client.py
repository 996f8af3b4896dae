"""An HTTP/2 client on one connection, driven by hand, so that a test sees streams and windows."""

import json
import socket
from collections import defaultdict
from urllib.parse import urlsplit

from apiclient import Client
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from support import PATIENCE


class Http2Client:
    def __init__(self, kubeconfig):
        plain = Client(kubeconfig)
        plain.tls.set_alpn_protocols(["h2", "http/1.1"])
        self._token, url = plain.token, urlsplit(plain.server)
        self._host = url.netloc
        connection = socket.create_connection((url.hostname, url.port), PATIENCE)
        self.socket = plain.tls.wrap_socket(connection, server_hostname=url.hostname)
        assert self.socket.selected_alpn_protocol() == "h2"
        self.h2 = H2Connection(H2Configuration(header_encoding="utf-8"))
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 30)
        self.heads, self.bodies, self.ends, self.pongs = {}, defaultdict(bytes), {}, 0
        self.unread = set()  # the streams whose windows stay shut

    def send(self, method, path, body=None):
        stream, data = self.h2.get_next_available_stream_id(), json.dumps(body).encode() if body else b""
        head = {":method": method, ":scheme": "https", ":authority": self._host, ":path": path}
        head |= {"authorization": f"Bearer {self._token}", "content-type": "application/json"}
        self.h2.send_headers(stream, list(head.items()), end_stream=not data)
        while data:
            self.until(lambda: self.h2.local_flow_control_window(stream))
            size = min(self.h2.local_flow_control_window(stream), self.h2.max_outbound_frame_size)
            self.h2.send_data(stream, data[:size], end_stream=len(data) <= size)
            data = data[size:]
        self.flush()
        return stream

    def answer(self, stream):
        """Its status and its JSON, or the code that it was reset with."""
        self.until(lambda: stream in self.ends)
        return self.ends[stream] or (int(self.heads[stream][":status"]), json.loads(self.bodies[stream]))

    def request(self, method, path, body=None):
        return self.answer(self.send(method, path, body))

    def events(self, stream, count):
        self.until(lambda: self.bodies[stream].count(b"\n") >= count)
        lines = map(json.loads, self.bodies[stream].split(b"\n")[:count])
        return [(event["type"], event["object"].get("code") or event["object"]["metadata"]["name"]) for event in lines]

    def cancel(self, stream):
        self.h2.reset_stream(stream, 8)
        self.flush()

    def ping(self):
        before = self.pongs
        self.h2.ping(b"are you?")
        self.until(lambda: self.pongs > before)

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def until(self, condition):
        while not condition():
            self.flush()
            if not (data := self.socket.recv(1 << 16)):
                raise ConnectionError("closed")
            for event in self.h2.receive_data(data):
                self._note(event)

    def _note(self, event):
        match event:
            case events.ResponseReceived():
                self.heads[event.stream_id] = dict(event.headers)
            case events.DataReceived():
                self.bodies[event.stream_id] += event.data
                if event.stream_id not in self.unread:
                    self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            case events.StreamEnded():
                self.ends[event.stream_id] = None
            case events.StreamReset():
                self.ends[event.stream_id] = event.error_code
            case events.PingAckReceived():
                self.pongs += 1
