import ipaddress
from base64 import b64decode, b64encode
from copy import deepcopy

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID

from unkind.kube.certmanager import without_cert_manager
from unkind.model.errors import UsageError
from unkind.system.certificates import Authority

AUTHORITY = Authority()
BUNDLE = b64encode(AUTHORITY.certificate).decode()
CRD = "apiextensions.k8s.io/v1", "CustomResourceDefinition"


def thing(api_version, kind, name="a", annotations=None, **rest):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "annotations": annotations}, **rest}


def certificate(**spec):
    return thing("cert-manager.io/v1", "Certificate", "serving", spec={"secretName": "tls", **spec})


def webhooks(annotations):
    hooks = [{"clientConfig": {"service": {"name": name}}} for name in "ab"]
    return thing("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "a", annotations, webhooks=hooks)


def replaced(*objects):
    return without_cert_manager(list(objects), "ops", AUTHORITY)


def test_a_certificate_becomes_the_secret_that_it_describes():
    spec = {"dnsNames": ["op.ops.svc"], "ipAddresses": ["::1"], "commonName": "op", "usages": ["client auth"]}
    issuers = [thing("cert-manager.io/v1", kind) for kind in ("Issuer", "ClusterIssuer")]
    stranger = thing("shop.io/v1", "Certificate")
    secret, kept = replaced(*issuers, certificate(**spec, isCA=True, secretTemplate={"labels": {"a": "b"}}), stranger)
    assert kept == stranger
    assert [secret["metadata"][key] for key in ("name", "namespace", "labels")] == ["tls", "ops", {"a": "b"}]
    assert (secret["type"], secret["data"]["ca.crt"]) == ("kubernetes.io/tls", BUNDLE)
    issued = x509.load_pem_x509_certificate(b64decode(secret["data"]["tls.crt"]))
    issued.verify_directly_issued_by(x509.load_pem_x509_certificate(AUTHORITY.certificate))
    extension = {type(each.value): each.value for each in issued.extensions}
    assert [name.value for name in extension[x509.SubjectAlternativeName]] == [
        "op.ops.svc",
        ipaddress.ip_address("::1"),
    ]
    assert list(extension[x509.ExtendedKeyUsage]) == [ExtendedKeyUsageOID.CLIENT_AUTH]
    assert extension[x509.BasicConstraints].ca and issued.subject.rfc4514_string() == "CN=op"


@pytest.mark.parametrize(
    ("wanted", "header", "size"),
    [
        ({}, "RSA PRIVATE KEY", 2048),
        ({"algorithm": "ECDSA", "size": 384}, "EC PRIVATE KEY", 384),
        ({"algorithm": "ECDSA", "encoding": "PKCS8"}, "PRIVATE KEY", 256),
        ({"algorithm": "Ed25519"}, "PRIVATE KEY", None),
    ],
)
def test_the_key_is_of_the_kind_that_was_asked_for(wanted, header, size):
    data = {name: b64decode(text) for name, text in replaced(certificate(privateKey=wanted))[0]["data"].items()}
    key = load_pem_private_key(data["tls.key"], None)
    assert data["tls.key"].startswith(f"-----BEGIN {header}-".encode()) and getattr(key, "key_size", None) == size
    assert key.public_key() == x509.load_pem_x509_certificate(data["tls.crt"]).public_key()


@pytest.mark.parametrize("asks", [{"inject-ca-from": "ops/serving"}, {"inject-ca-from-secret": "ops/tls"}])
def test_the_ca_is_injected_where_it_is_asked_for(asks):
    asks = {f"cert-manager.io/{key}": value for key, value in asks.items()}
    given = [
        webhooks(asks),
        thing(*CRD, "a", asks, spec={"conversion": {"webhook": {"clientConfig": {"service": {"name": "a"}}}}}),
        thing("apiregistration.k8s.io/v1", "APIService", "a", asks, spec={"group": "shop.io"}),
        webhooks(None),
        thing("v1", "Secret", "tls", data={"own": "eA==", "tls.crt": ""}),
        certificate(),
    ]
    before = deepcopy(given)
    hooks, crd, api, unasked, secret = replaced(*given)
    clients = [*(hook["clientConfig"] for hook in hooks["webhooks"]), api["spec"]]
    assert [c["caBundle"] for c in (*clients, crd["spec"]["conversion"]["webhook"]["clientConfig"])] == [BUNDLE] * 4
    assert unasked == webhooks(None) and given == before
    assert secret["data"]["own"] == "eA==" and secret["data"]["tls.crt"]


def test_a_missing_certificate_matters_only_where_a_ca_is_needed():
    blank = {"cert-manager.io/inject-ca-from": "$(CERTIFICATE_NAMESPACE)/$(CERTIFICATE_NAME)"}
    plain = thing(*CRD, "a", blank, spec={"conversion": {"strategy": "None"}})
    assert replaced(plain) == [plain]
    with pytest.raises(UsageError, match=r"MutatingWebhookConfiguration a .* does not have.*replacements"):
        replaced(webhooks(blank), certificate())
    assert replaced(webhooks(blank)) == [webhooks(blank)]  # as JobSet ships, which does not use cert-manager
    with pytest.raises(UsageError, match="Did you mean 'ops/serving'"):
        replaced(webhooks({"cert-manager.io/inject-ca-from": "op/serving"}), certificate())


@pytest.mark.parametrize(
    "spec", [{"secretName": ""}, {"dnsNames": "a"}, {"ipAddresses": ["a"]}, {"privateKey": {"algorithm": "DSA"}}]
)
def test_a_wrong_certificate_is_named(spec):
    with pytest.raises(UsageError, match="Certificate ops/serving cannot be issued"):
        replaced(certificate(**spec))


def test_a_source_that_brings_cert_manager_is_left_alone():
    given = [thing(*CRD, "certificates.cert-manager.io"), certificate()]
    assert replaced(*given) == given
