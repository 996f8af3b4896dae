"""Does beforehand what cert-manager and its CA injector would do to an operator's objects."""

import fnmatch
import ipaddress
from base64 import b64encode
from copy import deepcopy
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from unkind.model.errors import UsageError, suggest
from unkind.model.objects import Object
from unkind.system.certificates import Authority, PrivateKey

_FROM_CERTIFICATE, _FROM_SECRET = "cert-manager.io/inject-ca-from", "cert-manager.io/inject-ca-from-secret"
_DEFINITION = "certificates.cert-manager.io"  # a source that ships it brings the real cert-manager
_PURPOSES = {
    "server auth": ExtendedKeyUsageOID.SERVER_AUTH,
    "client auth": ExtendedKeyUsageOID.CLIENT_AUTH,
    "code signing": ExtendedKeyUsageOID.CODE_SIGNING,
    "any": ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE,
}
_CURVES = {256: ec.SECP256R1(), 384: ec.SECP384R1(), 521: ec.SECP521R1()}
_PKCS1, _PKCS8 = serialization.PrivateFormat.TraditionalOpenSSL, serialization.PrivateFormat.PKCS8


def without_cert_manager(objects: list[Object], namespace: str, authority: Authority) -> list[Object]:
    """`namespace` is that of objects that name none. The given objects are not changed."""
    if any(obj["metadata"].get("name") == _DEFINITION for obj in objects):
        return list(objects)

    def key(obj: Object) -> str:
        return f"{obj['metadata'].get('namespace') or namespace}/{obj['metadata'].get('name')}"

    secrets = {key(obj): obj for obj in objects if _is(obj, "", "Secret")}
    certificates, result = {}, []
    for obj in objects:
        if _is(obj, "cert-manager.io", "Certificate"):
            try:
                secret = _secret(obj, obj["metadata"].get("namespace") or namespace, authority)
            except (ValueError, TypeError, AttributeError) as error:
                raise UsageError(f"The Certificate {key(obj)} cannot be issued: {error}. Correct its spec.") from None
            certificates[key(obj)] = secrets[key(secret)] = _merged(secrets.get(key(secret)), secret)
            result.append(secrets[key(secret)])
        elif not _is(obj, "cert-manager.io", "Issuer", "ClusterIssuer"):
            result.append(obj)
    issued = {key(secret) for secret in certificates.values()}
    kept = [obj for obj in result if not (_is(obj, "", "Secret") and key(obj) in issued) or obj is secrets[key(obj)]]
    return [_injected(obj, certificates, secrets) for obj in kept]


class Issuer:
    """The Certificates among an operator's objects, for issuing them again."""

    def __init__(self, objects: list[Object], namespace: str) -> None:
        self._namespace = namespace
        is_real = any(obj["metadata"].get("name") == _DEFINITION for obj in objects)
        self._certificates = [obj for obj in objects if _is(obj, "cert-manager.io", "Certificate") and not is_real]

    def covers(self, host: str) -> bool:
        return any(fnmatch.fnmatch(host, name) for obj in self._certificates for name in _list(obj["spec"], "dnsNames"))

    def issue(self, authority: Authority) -> list[Object]:
        """Their Secrets, with new keys."""
        return [_secret(obj, self._namespace_of(obj), authority) for obj in self._certificates]

    def injects(self, obj: Object) -> bool:
        """Whether the object asks for the CA of one of them."""
        annotations = obj["metadata"].get("annotations") or {}
        return any(
            annotations.get(annotation) == f"{self._namespace_of(each)}/{name}"
            for each in self._certificates
            for annotation, name in (
                (_FROM_CERTIFICATE, each["metadata"]["name"]),
                (_FROM_SECRET, each["spec"]["secretName"]),
            )
        )

    def _namespace_of(self, certificate: Object) -> str:
        return str(certificate["metadata"].get("namespace") or self._namespace)


def _is(obj: Object, group: str, *kinds: str) -> bool:
    return obj["kind"] in kinds and obj["apiVersion"].rpartition("/")[0] == group


def _secret(certificate: Object, namespace: str, authority: Authority) -> Object:
    spec = certificate.get("spec") or {}
    if not spec.get("secretName"):
        raise ValueError("it has no secretName")
    if any(store.get("create") for store in (spec.get("keystores") or {}).values()):
        raise ValueError("unkind makes no keystores")
    wanted = spec.get("privateKey") or {}
    key = _new_key(wanted.get("algorithm") or "RSA", wanted.get("size"))
    is_pkcs8 = wanted.get("encoding") == "PKCS8" or isinstance(key, ed25519.Ed25519PrivateKey)
    form, open_ = _PKCS8 if is_pkcs8 else _PKCS1, serialization.NoEncryption()
    files = {
        "tls.crt": authority.sign(_subject(spec), key, _extensions(spec), is_authority=bool(spec.get("isCA"))),
        "tls.key": key.private_bytes(serialization.Encoding.PEM, form, open_),
        "ca.crt": authority.certificate,
    }
    formats = [entry.get("type") for entry in spec.get("additionalOutputFormats") or []]
    if "CombinedPEM" in formats:
        files["tls-combined.pem"] = files["tls.key"] + b"\n" + files["tls.crt"]
    if "DER" in formats:
        files["key.der"] = key.private_bytes(serialization.Encoding.DER, form, open_)
    template = spec.get("secretTemplate") or {}
    origin = {"cert-manager.io/certificate-name": certificate["metadata"].get("name")}
    metadata = {
        "name": spec["secretName"],
        "namespace": namespace,
        "labels": dict(template.get("labels") or {}),
        "annotations": {**(template.get("annotations") or {}), **origin},
    }
    data = {name: b64encode(content).decode() for name, content in files.items()}
    return {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls", "metadata": metadata, "data": data}


def _new_key(algorithm: str, size: int | None) -> PrivateKey:
    if algorithm == "RSA" and 2048 <= (size or 2048) <= 8192:
        return rsa.generate_private_key(65537, size or 2048)
    if algorithm == "ECDSA" and (size or 256) in _CURVES:
        return ec.generate_private_key(_CURVES[size or 256])
    if algorithm == "Ed25519":
        return ed25519.Ed25519PrivateKey.generate()
    raise ValueError("its privateKey must be RSA (2048 to 8192 bits), ECDSA (256, 384 or 521) or Ed25519")


def _subject(spec: Object) -> x509.Name:
    if literal := spec.get("literalSubject"):
        return x509.Name.from_rfc4514_string(literal)
    subject = spec.get("subject") or {}
    parts = [(NameOID.ORGANIZATION_NAME, name) for name in _list(subject, "organizations")]
    parts += [(NameOID.ORGANIZATIONAL_UNIT_NAME, name) for name in _list(subject, "organizationalUnits")]
    # Never empty, and never the issuer's own name, which would make the certificate look self-signed.
    parts.append((NameOID.COMMON_NAME, spec.get("commonName") or "unnamed"))
    return x509.Name([x509.NameAttribute(*part) for part in parts])


def _extensions(spec: Object) -> list[x509.ExtensionType]:
    names: list[x509.GeneralName] = [x509.DNSName(name) for name in _list(spec, "dnsNames")]
    names += [x509.IPAddress(ipaddress.ip_address(address)) for address in _list(spec, "ipAddresses")]
    names += [x509.UniformResourceIdentifier(uri) for uri in _list(spec, "uris")]
    names += [x509.RFC822Name(address) for address in _list(spec, "emailAddresses")]
    extensions: list[x509.ExtensionType] = [x509.SubjectAlternativeName(names)] if names else []
    if purposes := [oid for usage, oid in _PURPOSES.items() if usage in _list(spec, "usages")]:
        extensions.append(x509.ExtendedKeyUsage(purposes))
    return extensions


def _list(spec: Object, field: str) -> list[Any]:
    if not isinstance(found := spec.get(field) or [], list):
        raise TypeError(f"{field} must be a list")
    return found


def _merged(shipped: Object | None, issued: Object) -> Object:
    """cert-manager writes into a Secret that is already there."""
    if shipped is None:
        return issued
    metadata = {**shipped["metadata"], **issued["metadata"]}
    for field in ("labels", "annotations"):
        metadata[field] = {**(shipped["metadata"].get(field) or {}), **issued["metadata"][field]}
    text = {name: value for name, value in (shipped.get("stringData") or {}).items() if name not in issued["data"]}
    data = {**(shipped.get("data") or {}), **issued["data"]}
    return {**issued, **shipped, "metadata": metadata, "data": data, "stringData": text}


def _injected(obj: Object, certificates: dict[str, Object], secrets: dict[str, Object]) -> Object:
    annotations = obj["metadata"].get("annotations") or {}
    annotation = next((name for name in (_FROM_CERTIFICATE, _FROM_SECRET) if name in annotations), None)
    if annotation is None or not _clients(obj):
        return obj
    kind, known = ("Certificate", certificates) if annotation == _FROM_CERTIFICATE else ("Secret", secrets)
    named = annotations[annotation]
    about = f"The {obj['kind']} {obj['metadata'].get('name')} takes its CA from the {kind} '{named}' ({annotation})"
    if named not in known:
        is_blank = "$(" in str(named) or "CERTIFICATE_NAME" in str(named)
        if is_blank and not certificates:  # left over from a scaffold, in an operator that makes its own certificate
            return obj
        cure = "Turn on the kustomization's replacements for cert-manager." if is_blank else suggest(named, known)
        raise UsageError(f"{about}, which the source does not have. {cure}")
    text = (known[named].get("stringData") or {}).get("ca.crt")
    if not (bundle := b64encode(text.encode()).decode() if text else (known[named].get("data") or {}).get("ca.crt")):
        raise UsageError(f"{about}, which has no ca.crt. Add one, or a Certificate that writes to it.")
    obj = deepcopy(obj)
    for client in _clients(obj):
        client["caBundle"] = bundle
    return obj


def _clients(obj: Object) -> list[Object]:
    """The parts of the object that take a caBundle."""
    spec, found = obj.get("spec") or {}, []
    if _is(obj, "admissionregistration.k8s.io", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        found = [webhook.get("clientConfig") for webhook in obj.get("webhooks") or []]
    elif _is(obj, "apiextensions.k8s.io", "CustomResourceDefinition"):
        found = [((spec.get("conversion") or {}).get("webhook") or {}).get("clientConfig")]
    elif _is(obj, "apiregistration.k8s.io", "APIService") and not spec.get("insecureSkipTLSVerify"):
        found = [spec]  # the apiserver refuses a bundle beside insecureSkipTLSVerify
    return [client for client in found if client]
