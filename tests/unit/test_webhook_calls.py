"""Reading a webhook's calls, and the TLS around them."""

import asyncio
import contextlib
import itertools
import json
import socket
import ssl
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given, settings
from hypothesis import strategies as st

from unkind import UsageError
from unkind.model.calls import Match
from unkind.model.delays import Delays
from unkind.proxy.reviews import read_review
from unkind.proxy.tap import Tap
from unkind.proxy.tunnel import Traffic
from unkind.proxy.webhook import Interceptor, Server
from unkind.proxy.webhook_tls import Keyring, Records
from unkind.system.certificates import Authority, KeyPair
from unkind.system.ports import connect

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
POD = {"metadata": {"name": "p", "labels": {"app": "new"}}}
OLD = {"metadata": {"name": "p", "labels": {"app": "old"}}}
CALL = b"POST / HTTP/1.1\r\nContent-Length: 300\r\n\r\n" + b"?" * 300
ANSWER = b"HTTP/1.1 200 OK\r\nContent-Length: 300\r\n\r\n" + b"!" * 300


def read(kind, **request):
    body = json.dumps({"kind": kind, "request": request}).encode()
    return read_review("/hook?timeout=10s", body, lambda group, kind: f"{kind.lower()}s.{group}")


def admission(operation, resource="pods", **request):
    about = {"resource": {"group": "", "resource": resource}, "namespace": "n", "name": "p"}
    return read("AdmissionReview", operation=operation, **about | request)


def conversion(*names):
    metadata = [{"name": name, "namespace": "n", "labels": {"all": "yes", "own": name}} for name in names]
    return read("ConversionReview", objects=[{"apiVersion": "x.io/v1", "kind": "Toy", "metadata": m} for m in metadata])


@pytest.mark.parametrize(
    ("call", "struck_by", "spared_by"),
    [
        (admission("CREATE", object=POD), {"verb": "create", "namespace": "n", "path": "^/hook"}, {"verb": "update"}),
        (admission("UPDATE", object=POD, oldObject=OLD), {"selector": "app=new", "body": "new"}, {"body": "old"}),
        (admission("DELETE", object=None, oldObject=OLD), {"verb": "delete", "selector": "app=old"}, {"name": "q"}),
        (admission("CONNECT", subResource="exec", object={}), {"resource": "pods/exec"}, {"subresource": ""}),
        (admission("CREATE", object=POD, dryRun=True), {"path": "dryRun"}, {}),
        (admission("CREATE", "namespaces", object=POD), {"name": "p"}, {"namespace": "n"}),
        (conversion("a"), {"resource": "toys.x.io", "name": "a", "selector": "own=a"}, {"verb": "create"}),
        (conversion("a", "b"), {"namespace": "n", "selector": "all=yes", "body": '"b"'}, {"name": "a"}),
    ],
)
def test_a_match_is_about_the_request_under_review(call, struck_by, spared_by):
    assert [Match.of(each).strikes(call, frozenset([call.resource])) for each in (struck_by, spared_by)] == [
        True,
        False,
    ]


def test_deletions_of_two_objects_are_two_questions():
    assert admission("DELETE", name="a").question != admission("DELETE", name="b").question


@quick
@given(st.binary() | st.sampled_from([b"[]", b"null", b'{"kind": "AdmissionReview"}']))
def test_what_is_no_review_is_left_alone(body):
    assert read_review("/", body, str) is None


@quick
@given(st.lists(st.tuples(st.integers(20, 23), st.binary(max_size=300))), st.lists(st.integers(0, 2000)))
def test_records_are_found_however_the_stream_is_cut(sent, cuts):
    stream = b"".join(bytes([kind, 3, 3]) + len(data).to_bytes(2) + data for kind, data in sent)
    records, pieces = Records(), itertools.pairwise([0, *sorted(cuts), None])
    assert [each for a, b in pieces for each in records.feed(stream[a:b])] == [(kind, len(data)) for kind, data in sent]


class Rig:
    """A webhook behind a tap, and a caller in the apiserver's place."""

    def __init__(self, pair, folder):
        self.tls, self.failures, self.read, self.may_answer = pair.server_context(folder), [], [], asyncio.Event()
        self.asked = asyncio.Event()
        reviews = SimpleNamespace(name="op/webhook", keys=Keyring(lambda: [b"other", pair.key]), read=self._note)
        self.interceptor = Interceptor(reviews, self.failures.append)
        self.may_answer.set()

    async def _note(self, target, body):
        self.read.append(target)

    async def _serve(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.IncompleteReadError):
            while await reader.readexactly(len(CALL)):
                self.asked.set()
                await self.may_answer.wait()
                writer.write(ANSWER)

    async def __aenter__(self):
        self._webhook = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=self.tls)
        server = Server(lambda: connect(socket.socket(), *self._webhook.sockets[0].getsockname()), None)
        self.tap = Tap(lambda: server, self.interceptor, Traffic(Delays(float)), bool)
        self._address = (await self.tap.start()).split(":")
        return self

    async def __aexit__(self, *_):
        await self.tap.close()
        self._webhook.close()

    async def open(self, authority, client=None):
        tls = ssl.create_default_context(cadata=authority.certificate.decode())
        if client:
            tls.load_cert_chain(*client)
        return await asyncio.open_connection(*self._address, ssl=tls, server_hostname="op.svc")


async def ask(reader, writer):
    writer.write(CALL)
    return await reader.readexactly(len(ANSWER))


def intermediate(root):
    key = ec.generate_private_key(ec.SECP256R1())
    text = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return Authority(KeyPair(root.sign(x509.Name.from_rfc4514_string("CN=middle"), key, [], is_authority=True), text))


@pytest.mark.parametrize("is_whole", [True, False])
def test_the_caller_gets_the_very_chain_that_the_webhook_has_for_its_name(tmp_path, is_whole):
    root = Authority()
    leaf = (middle := intermediate(root)).server("op.svc")

    async def test():
        async with Rig(KeyPair(leaf.certificate + middle.certificate * is_whole, leaf.key), tmp_path) as rig:
            rig.tls.sni_callback = lambda _, name, __: None if name == "op.svc" else ssl.ALERT_DESCRIPTION_ACCESS_DENIED
            rig.interceptor.hooks.append(None)
            with contextlib.nullcontext() if is_whole else pytest.raises(ssl.SSLCertVerificationError):
                reader, writer = await rig.open(root)
                assert await ask(reader, writer) == ANSWER
                writer.close()
            assert (rig.read, rig.failures) == (["/"] * is_whole, [])

    asyncio.run(test())


def test_an_open_connection_is_ended_only_once_its_call_is_answered(tmp_path):
    async def test():
        async with Rig((authority := Authority()).server("op.svc"), tmp_path) as rig:
            reader, writer = await rig.open(authority)
            await ask(reader, writer)
            rig.may_answer.clear(), rig.asked.clear()
            writer.write(CALL)
            await rig.asked.wait()
            rig.interceptor.hooks.append(None)
            asyncio.get_running_loop().call_later(0.1, rig.may_answer.set)
            await rig.tap.end_unread()
            assert await asyncio.wait_for(reader.read(), 10) == ANSWER
            writer.close()

    asyncio.run(test())


def test_a_client_certificate_passes_until_a_fault_would_have_to_drop_it(tmp_path):
    async def test():
        async with Rig((authority := Authority()).server("op.svc"), tmp_path) as rig:
            rig.tls.verify_mode = ssl.CERT_REQUIRED
            rig.tls.load_verify_locations(cadata=authority.certificate.decode())
            client = authority.client("apiserver").save(tmp_path, "client")
            reader, writer = await rig.open(authority, client)
            assert await ask(reader, writer) == ANSWER
            writer.close()
            rig.interceptor.hooks.append(None)
            with pytest.raises((OSError, asyncio.IncompleteReadError)):
                await ask(*await rig.open(authority, client))
        [failure] = rig.failures
        assert isinstance(failure, UsageError) and "client certificate" in str(failure)

    asyncio.run(test())
