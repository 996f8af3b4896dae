"""Where the local apiserver's connections may go, and which pods are behind a Service."""

import ipaddress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unkind.clusters.egress import Refused, destinations
from unkind.run.services import Endpoint, behind


@pytest.mark.parametrize(
    ("address", "first"),
    [
        ("127.0.0.1:8443", "127.0.0.1"),
        ("127.3.2.1:8443", "127.3.2.1"),
        ("[::1]:8443", "::1"),
        ("LocalHost:8443", "127.0.0.1"),
    ],
)
def test_loopback_passes(address, first):
    assert destinations(address)[0] == (first, 8443)


@pytest.mark.parametrize(
    ("address", "reason"),
    [
        ("10.96.3.4:443", "Nothing is behind this Service"),
        ("198.18.0.1:10250", "no kubelet"),
        ("192.0.2.1:443", "nothing off this machine"),
        ("[2001:db8::1]:443", "nothing off this machine"),
        ("localhost.example.test:443", "nothing off this machine"),
        ("127.0.0.1.example.test:443", "nothing off this machine"),
        ("127.0.0.1:65536", "not a port"),
        ("", "not a port"),
    ],
)
def test_all_else_is_refused_with_its_reason(address, reason):
    with pytest.raises(Refused, match=reason):
        destinations(address)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.ip_addresses().map(str) | st.ip_addresses(network="126.0.0.0/7").map(str) | st.text(), st.integers(0, 70000))
def test_no_address_leads_off_this_machine(host, port):
    try:
        choices = destinations(f"{host}:{port}")
    except Refused:
        return
    assert all(ipaddress.ip_address(host).is_loopback for host, _ in choices)


def endpoint(name, *ports, namespace="system", is_ready=True, app="op"):
    metadata = {"name": name, "namespace": namespace, "labels": {"app": app, "more": "labels"}}
    return Endpoint({"metadata": metadata, "spec": {"containers": [{}, {"ports": list(ports)}]}}, is_ready, None)


def chosen(endpoints, target, **spec):
    ports = [{"port": 443, "targetPort": 1, "protocol": "UDP"}, {"port": 443, "targetPort": target}, {"port": 80}]
    service = {"metadata": {"namespace": "system"}, "spec": {"selector": {"app": "op"}, "ports": ports, **spec}}
    return [(each.pod["metadata"]["name"], port) for each, port in behind(service, 443, endpoints)]


def test_a_service_leads_to_the_ready_pods_that_it_selects():
    pods = [endpoint("a"), endpoint("b", is_ready=False), endpoint("c", app="db"), endpoint("d", namespace="other")]
    assert chosen(pods, 9443) == [("a", 9443)]
    assert chosen(pods, 9443, publishNotReadyAddresses=True) == [("a", 9443), ("b", 9443)]


def test_a_named_port_is_looked_up_in_each_pod():
    pods = [
        endpoint("old", {"name": "hook", "containerPort": 8443}),
        endpoint("new", {"name": "hook", "containerPort": 9443}),
        endpoint("udp", {"name": "hook", "containerPort": 53, "protocol": "UDP"}),
        endpoint("nameless", {"containerPort": 9443}),
    ]
    assert chosen(pods, "hook") == [("old", 8443), ("new", 9443)]
