"""Watches over WebSocket, as Java's fabric8 opens them."""

import asyncio
import json

import aiohttp
import pytest
from apiclient import Client
from support import CONFIGMAPS, PATIENCE, configmap

from unkind import faults
from unkind.model.events import Delivery

CLOSED = ("closed", 1000)


@pytest.fixture
def connect():
    loop, sessions = asyncio.new_event_loop(), []

    async def open_socket(kubeconfig, query, **options):
        client = Client(kubeconfig, certificate=True)
        sessions.append(
            aiohttp.ClientSession(headers={"Authorization": f"Bearer {client.token}"} if client.token else {})
        )
        url = f"{client.server}{CONFIGMAPS}?watch=true&labelSelector=ours&{query}"
        return await sessions[-1].ws_connect(url, ssl=client.tls, **{"origin": client.server, **options})

    class Socket:
        def __init__(self, target, query="", **options):
            self.socket = loop.run_until_complete(open_socket(target.kubeconfig, query, **options))

        def message(self, timeout=PATIENCE):
            message = loop.run_until_complete(self.socket.receive(timeout))
            return CLOSED if message[:2] == (aiohttp.WSMsgType.CLOSE, 1000) else message[:2]

        def next(self, timeout=PATIENCE):
            if (message := self.message(timeout)) == CLOSED:
                return CLOSED
            event = json.loads(message[1])
            return event["type"], event["object"].get("code") or event["object"]["metadata"]["name"]

        def do(self, verb):
            loop.run_until_complete(getattr(self.socket, verb)())

    yield Socket
    for session in sessions:
        loop.run_until_complete(session.close())
    loop.close()


def ours(name):
    return configmap(name, {"ours": "yes"})


def test_it_reads_as_it_does_directly_and_is_recorded(lab, kube, operator, connect):
    kube.create(ours("a"))
    sockets = [connect(side, "timeoutSeconds=1", autoping=False, protocols=["v4.channel"]) for side in (kube, operator)]
    assert sockets[0].socket.protocol == sockets[1].socket.protocol
    assert sockets[0].message() == sockets[1].message() != CLOSED
    assert [socket.message() for socket in sockets] == [CLOSED, CLOSED]
    assert [request.status for request in operator.requests(verb="watch")] == [101]
    assert [(each.action, each.name) for each in lab._run.history.of(Delivery)] == [("ADDED", "a")]

    for side in (kube, operator):
        socket = connect(side, autoping=False)
        socket.next()
        socket.do("ping")
        assert socket.message()[0] == aiohttp.WSMsgType.PONG
        socket.do("close")
        for options, status in (({"origin": None}, 403), ({"query": "fieldSelector=no=such"}, 400)):
            with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
                connect(side, **options)
            assert refusal.value.status == status


@pytest.mark.parametrize(
    "fault", [faults.hold_watch(), faults.delay_watch("1m"), faults.silence_watch()], ids=lambda fault: fault.kind
)
def test_its_events_wait_for_the_healing(kube, operator, connect, fault):
    kube.create(ours("first"))
    socket = connect(operator)
    assert socket.next() == ("ADDED", "first")
    with operator.inject(fault) as injected:
        kube.create(ours("second"))
        injected.wait()
        with pytest.raises(TimeoutError):
            socket.next(0.2)
    assert socket.next() == ("ADDED", "second")


def test_it_expires_and_stays_expired(kube, operator, connect):
    revision = kube.create(ours("first"))["metadata"]["resourceVersion"]
    socket = connect(operator, f"resourceVersion={revision}")
    with operator.inject(faults.expire_watch()):
        assert [socket.next(), socket.next()] == [("ERROR", 410), CLOSED]
    assert connect(operator, f"resourceVersion={revision}").next() == ("ERROR", 410)
    with operator.inject(faults.fail_request(503)), pytest.raises(aiohttp.WSServerHandshakeError, match="503"):
        connect(operator)
