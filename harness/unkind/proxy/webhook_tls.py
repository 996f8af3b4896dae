"""TLS on both sides of a webhook's call, so that the apiserver is shown just what the webhook itself presents."""

import asyncio
import contextlib
import os
import re
import socket
import ssl
import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

_PRIVATE_KEY = re.compile(rb"-----BEGIN (?:[A-Z]+ )?PRIVATE KEY-----[^-]+-----END (?:[A-Z]+ )?PRIVATE KEY-----")
_PUBLIC_FORM = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
# Go's own for TLS 1.2: a webhook that has none of them must not work better behind the proxy.
_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES+SHA1:@SECLEVEL=1"
HANDSHAKE, ENCRYPTED = 22, 23  # types of record
_RECORD_HEAD = 5


class Stream(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def send(self, data: bytes) -> None:
        if not self.writer.is_closing():
            self.writer.write(data)


class Records:
    """Finds the type and size of each TLS record in one direction of a connection."""

    def __init__(self) -> None:
        self._unread = bytearray()

    def feed(self, data: bytes) -> list[tuple[int, int]]:
        """Those that are now whole."""
        unread, whole = self._unread, []
        unread += data
        while len(unread) >= _RECORD_HEAD + (size := int.from_bytes(unread[3:_RECORD_HEAD])):
            whole.append((unread[0], size))
            del unread[: _RECORD_HEAD + size]
        return whole


class Keyring:
    """Every private key that it was ever shown, since a webhook may go on using one that has been replaced."""

    def __init__(self, search: Callable[[], Iterable[bytes]] = tuple) -> None:
        """`search` gives the contents of whatever may hold a key now. It may block."""
        self._search, self._lock = search, threading.Lock()
        self._unread: list[bytes] = []
        self._keys: dict[bytes, bytes] = {}  # by their public halves

    def learn(self, text: bytes) -> None:
        self._unread.extend(_PRIVATE_KEY.findall(text))

    def key_for(self, chain: bytes) -> bytes | None:
        """It may block."""
        try:
            public = x509.load_pem_x509_certificate(chain).public_key().public_bytes(*_PUBLIC_FORM)
        except (ValueError, UnsupportedAlgorithm):
            return None
        with self._lock:
            if public not in self._read():
                for text in self._search():
                    self.learn(text)
            return self._read().get(public)

    def _read(self) -> dict[bytes, bytes]:
        while self._unread:
            text = self._unread.pop()
            with contextlib.suppress(ValueError, TypeError, UnsupportedAlgorithm):  # damaged, or under a password
                key = serialization.load_pem_private_key(text, None, unsafe_skip_rsa_key_validation=True)
                self._keys[key.public_key().public_bytes(*_PUBLIC_FORM)] = text
        return self._keys


def server_name_in(greeting: bytes) -> str:
    """The name that a ClientHello asks for, by which a webhook may choose its certificate."""
    names: list[str | None] = []
    context, incoming = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda _connection, name, _context: names.append(name)
    incoming.write(greeting)
    with contextlib.suppress(ssl.SSLError):  # it has no certificate to go on with
        context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True).do_handshake()
    return next(filter(None, names), "")


async def greet(connected: socket.socket, name: str) -> tuple[Stream, bytes]:
    """Also returns the chain that the webhook presents, unjudged: that is for the apiserver to do."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_ciphers(_CIPHERS)
    context.set_alpn_protocols(["http/1.1"])
    stream = Stream(*await asyncio.open_connection(sock=connected, ssl=context, server_hostname=name))
    session: Any = stream.writer.get_extra_info("ssl_object")
    chain = session._sslobj.get_unverified_chain()  # noqa: SLF001 - public from Python 3.13
    return stream, "".join(certificate.public_bytes() for certificate in chain).encode()


async def present(accepted: socket.socket, chain: bytes, key: bytes) -> Stream:
    """Raises SSLCertVerificationError if the caller has a client certificate, as that could not be passed on."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_ciphers(_CIPHERS)
    context.set_alpn_protocols(["http/1.1"])
    context.verify_mode = ssl.CERT_OPTIONAL
    with os.fdopen(os.memfd_create("pair"), "wb") as file:  # so that the key is never on a disk
        file.write(chain + key)
        file.flush()
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    transport, protocol = await loop.connect_accepted_socket(
        lambda: asyncio.StreamReaderProtocol(reader), accepted, ssl=context
    )
    return Stream(reader, asyncio.StreamWriter(transport, protocol, reader, loop))
