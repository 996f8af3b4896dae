"""The client and the process plumbing against a bare socket, for what happens below HTTP."""

import json
import select
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from unkind_controllers.runtime.client import Client, KubeconfigError, TransportError
from unkind_controllers.runtime.objects import PODS, Key

STREAM_HEADERS = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as sock:
        sock.settimeout(10)
        yield sock


@pytest.fixture
def background():
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit


def kubeconfig(listener, scheme="http"):
    server = f"{scheme}://127.0.0.1:{listener.getsockname()[1]}"
    return json.dumps(
        {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": server}}],
            "users": [{"name": "c", "user": {"token": "sesame"}}],
        }
    )


def accept(listener):
    peer, _ = listener.accept()
    return peer, peer.recv(65536)


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def test_a_dropped_request_is_sent_once_and_not_through_the_proxy(listener, background, monkeypatch):
    # The listener is the proxy too: a proxied request would name its host in the request line.
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{listener.getsockname()[1]}")
    monkeypatch.setenv("no_proxy", "")
    call = background(Client.from_content(kubeconfig(listener), timeout=5).get, PODS, Key("ns", "a"))
    peer, request = accept(listener)
    peer.close()
    assert request.startswith(b"GET /api/v1/namespaces/ns/pods/a ")
    assert b"Bearer sesame" in request
    assert isinstance(call.exception(10), TransportError)
    assert select.select([listener], [], [], 0)[0] == []


def test_opening_a_watch_times_out(listener):
    with pytest.raises(TransportError, match="timed out"):
        Client.from_content(kubeconfig(listener), timeout=0.1).watch(PODS)


def test_an_open_watch_outlives_the_timeout_and_can_be_closed_from_another_thread(listener, background):
    opening = background(Client.from_content(kubeconfig(listener), timeout=0.5).watch, PODS)
    with accept(listener)[0] as peer:
        peer.sendall(STREAM_HEADERS)
        watch = opening.result(10)
        events = iter(watch)
        first = background(next, events)
        with pytest.raises(TimeoutError):
            first.result(0.7)
        peer.sendall(chunk(b'{"type": "ADDED", ') + chunk(b'"object": {}}\n'))
        assert first.result(10) == ("ADDED", {})
        rest = background(list, events)
        watch.close()
        assert rest.result(10) == []


def test_a_watch_that_is_cut_is_an_error_and_not_an_end(listener, background):
    client = Client.from_content(kubeconfig(listener))
    events = background(lambda: list(client.watch(PODS)))
    with accept(listener)[0] as peer:
        peer.sendall(STREAM_HEADERS)
    assert isinstance(events.exception(10), TransportError)


@pytest.mark.parametrize("scheme", ["http", "https"], ids=["awaiting headers", "in the handshake"])
def test_closing_the_client_aborts_a_request_in_flight(listener, background, scheme):
    client = Client.from_content(kubeconfig(listener, scheme))
    call = background(client.list, PODS)
    with accept(listener)[0]:
        client.close()
        assert isinstance(call.exception(10), TransportError)
    with pytest.raises(TransportError, match="closed"):
        client.list(PODS)


@pytest.mark.parametrize("content", ["", "[", "7", "clusters: []"])
def test_a_malformed_kubeconfig_is_named_as_such(content):
    with pytest.raises(KubeconfigError, match="kubeconfig is not usable"):
        Client.from_content(content)


def controller(start, **env):
    source = f"""
import os, signal, threading
from unkind_controllers.runtime.process import argument_parser, run
run(argument_parser("test", "", []), lambda client, options: {start})
"""
    return subprocess.run([sys.executable, "-c", source], env=env, capture_output=True, text=True, timeout=30)


@pytest.mark.parametrize(
    ("start", "code"),
    [
        ("(os.kill(os.getpid(), signal.SIGTERM), threading.Event().wait())", 0),
        ("threading.Timer(0.2, signal.raise_signal, [signal.SIGTERM]).start()", 0),
        ("threading.Thread(target=lambda: 1 / 0).start()", 1),
    ],
    ids=["SIGTERM during start-up", "SIGTERM lands on another thread", "a thread dies"],
)
def test_exit_code(listener, tmp_path, start, code):
    (path := tmp_path / "kubeconfig").write_text(kubeconfig(listener))
    result = controller(start, KUBECONFIG=str(path))
    assert result.returncode == code
    assert ("ZeroDivisionError" in result.stderr) == bool(code)


def test_the_default_context_is_never_used(listener, tmp_path):
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube" / "config").write_text(kubeconfig(listener))
    result = controller("1 / 0", HOME=str(tmp_path))
    assert result.returncode == 2
    assert "pass --kubeconfig" in result.stderr
