"""Request bodies in protobuf, CBOR, YAML and JSON."""

import json
import re
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unkind.proxy import bodies
from unkind.proxy.protobuf import schemas, values
from unkind.tools import catalog

PROTOBUF = "application/vnd.kubernetes.protobuf"


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, *parts):
    if parts and isinstance(parts[0], int):
        return varint(number << 3) + varint(parts[0])
    payload = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def entry(number, key, *value):
    return field(number, field(1, key), field(2, *value))


def envelope(api_version, kind, *fields):
    return b"k8s\0" + field(1, field(1, api_version), field(2, kind)) + field(2, *fields)


def read(api_version, kind, *fields, kubernetes="1.34.3"):
    return bodies.read(envelope(api_version, kind, *fields), PROTOBUF, kubernetes)


def schema(*fields):
    version = field(7, field(4, field(1, *fields)))
    crd = read("apiextensions.k8s.io/v1", "CustomResourceDefinition", field(2, version))
    return crd and crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]


def probe(*port):
    return field(10, field(1, field(3, field(1, *port))))


POD = envelope(
    "v1",
    "Pod",
    field(1, field(1, "web"), field(2, ""), field(7, 0), field(8, field(1, 86400)), entry(11, "app", "é")),
    field(
        2,
        field(1, field(1, "v"), field(2, field(19, field(1, field(1, "settings"))))),
        field(2, field(1, "a"), field(8, entry(1, "cpu", field(1, "100m"))), probe(field(1, 0), field(2, 80))),
        field(2, field(1, "b"), probe(field(1, 1), field(2, 0), field(3, "http"))),
        field(4, 0),
        field(11, 0),
        field(14, field(4, 1), field(4, varint(2), varint(300))),
        field(25, -5),
    ),
)


def test_pod_reads_as_go_would_write_it():
    containers = [
        {"name": "a", "resources": {"limits": {"cpu": "100m"}}, "livenessProbe": {"tcpSocket": {"port": 80}}},
        {"name": "b", "resources": {}, "livenessProbe": {"tcpSocket": {"port": "http"}}},
    ]
    expected = {
        "kind": "Pod",
        "apiVersion": "v1",
        "metadata": {"name": "web", "creationTimestamp": "1970-01-02T00:00:00Z", "labels": {"app": "é"}},
        "spec": {
            "volumes": [{"name": "v", "configMap": {"name": "settings"}}],
            "containers": containers,
            "terminationGracePeriodSeconds": 0,
            "securityContext": {"supplementalGroups": [1, 2, 300]},
            "priority": -5,
        },
        "status": {},
    }
    assert json.dumps(bodies.read(POD, PROTOBUF, "1.34.3")) == json.dumps(expected)  # a pattern sees the order too


@given(st.text(min_size=1, max_size=200), st.dictionaries(st.text(), st.text(), min_size=1))
def test_any_name_and_labels_survive(name, labels):
    metadata = field(1, field(1, name), *(entry(11, key, value) for key, value in labels.items()))
    assert read("v1", "ConfigMap", metadata)["metadata"] == {"name": name, "labels": labels}


def test_bytes_times_and_wrapped_lists():
    assert read("v1", "Secret", entry(2, "key", b"\xff\0"), entry(2, "empty"))["data"] == {"key": "/wA=", "empty": ""}
    lease = read("coordination.k8s.io/v1", "Lease", field(2, field(4, field(1, 1), field(2, 5000))))
    assert lease["spec"] == {"renewTime": "1970-01-01T00:00:01.000005Z"}
    extra = entry(6, "scopes", field(1, "a"), field(1, "b"))
    request = read("certificates.k8s.io/v1", "CertificateSigningRequest", field(2, extra))
    assert request["spec"] == {"request": None, "signerName": "", "extra": {"scopes": ["a", "b"]}}
    assert read("apps/v1", "ControllerRevision", field(2, field(1, '{"a":[1]}')))["data"] == {"a": [1]}


def test_schema_of_a_crd():
    maximum = varint(9 << 3 | 1) + struct.pack("<d", 5)
    items, closed = field(24, field(1, field(5, "string"))), field(30, field(1, 0))
    assert json.dumps(schema(field(8, field(1, "[1]")), maximum, items, closed)) == json.dumps(
        {"default": [1], "maximum": 5, "items": {"type": "string"}, "additionalProperties": False}
    )


def test_options_go_by_the_group_of_their_resource():
    options = {"kind": "DeleteOptions", "apiVersion": "apps/v1", "gracePeriodSeconds": 0, "propagationPolicy": "Orphan"}
    assert read("apps/v1", "DeleteOptions", field(1, 0), field(4, "Orphan")) == options


@pytest.mark.parametrize(
    ("kubernetes", "metadata"),
    [
        ("1.29.0", {"creationTimestamp": None}),
        ("v1.33.1-gke.2", {"creationTimestamp": None}),
        ("1.34", {}),
        ("1.99.0", {}),
    ],
)
def test_schema_is_that_of_the_version(kubernetes, metadata):
    assert read("v1", "ConfigMap", field(1, field(8)), kubernetes=kubernetes)["metadata"] == metadata


def test_nothing_is_dropped_for_want_of_a_schema():
    newer = read("v1", "Pod", field(2, field(41, "host")), field(3, field(17, 0)), kubernetes="1.29.0")
    assert (newer["spec"], newer["status"]) == ({"containers": None, "hostnameOverride": "host"}, {})
    assert read("v1", "ConfigMap", field(90, "new"), field(90, 7))["#90"] == ["new", 7]
    foreign = read("example.test/v1", "Widget", field(1, field(1, "w")), field(2, "blue"))
    assert foreign == {"kind": "Widget", "apiVersion": "example.test/v1", "metadata": {"name": "w"}, "#2": ["blue"]}


def test_table_is_whole_and_knows_the_newest_version():
    header, *blocks = schemas.TABLE.read_text().split("\n\n")
    newest = int(re.search(r"to 1\.(\d+)", header)[1])
    assert newest >= max(catalog._NEWEST_PATCH), "Run scripts/protobuf_schemas.py."
    types = {item.type for block in blocks for item in schemas.fields_of(block.split()[0], 34).values()}
    assert {name for name in types if not schemas.has(name)} <= {*values.SCALARS, *values.OWN_JSON}


def nested(depth):
    message = b""
    for _ in range(depth):
        message = field(28, message)
    return message


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"k8s\0",
        envelope("v1", "Pod", field(1, field(1, "name")[:-1])),
        envelope("v1", "", field(1)),
        envelope("v1", "Pod", field(1, 5)),
        envelope("v1", "Pod", field(1, field(7, "text"))),
        envelope("v1", "Pod", field(1, field(8, field(1, 2**62)))),
        b"[" * 300 + b"]" * 300,
        b"a: only YAML when it says so",
    ],
    ids=["empty", "bare", "cut", "no-kind", "number", "text", "time", "deep", "yaml"],
)
def test_unreadable_body_is_none(body):
    assert bodies.read(body, PROTOBUF, "1.34.3") is None


def test_nesting_has_a_limit():
    assert schema(nested(50))
    assert schema(nested(2000)) is None


def test_yaml_is_read_as_the_apiserver_reads_it():
    body = b"data: {when: 2020-01-01, 1: yes}"
    assert bodies.read(body, "application/apply-patch+yaml; charset=utf-8", "1.34.3") == {
        "data": {"when": "2020-01-01", "1": True}
    }
    assert bodies.read(b"a: [", "application/yaml", "1.34.3") is None


CBOR = b"\xd9\xd9\xf7\xa3\x44kind\x46Secret\x44data\xa1\x61k\xd6\x42\xff\0\x41n\x85\x19\x01\0\x24\xf9\x3e\0\xf5\xf6"


def test_cbor():
    expected = {"kind": "Secret", "data": {"k": "/wA="}, "n": [256, -5, 1.5, True, None]}
    assert bodies.read(CBOR, "application/apply-patch+cbor", "1.34.3") == expected
    for damaged in (CBOR[:-1], CBOR + b"\0", b"\xa1\x80\0", b"\x5b" + b"\xff" * 8, b"\x9b" + b"\xff" * 8):
        assert bodies.read(damaged, "application/cbor", "1.34.3") is None


@pytest.mark.parametrize(
    ("body", "content_type"),
    [(POD, PROTOBUF), (CBOR, "application/cbor"), (b"a: &x [1, {b: 'c'}]\nd: *x\n", "application/yaml")],
    ids=["protobuf", "cbor", "yaml"],
)
@given(st.data())
def test_damage_gives_json_or_nothing(body, content_type, data):
    start = data.draw(st.integers(0, len(body)))
    junk = data.draw(st.binary(max_size=4))
    value = bodies.read(body[:start] + junk + body[start + len(junk) :], content_type, "1.34.3")
    assert json.dumps(json.loads(json.dumps(value))) == json.dumps(value)
