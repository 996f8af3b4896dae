"""A throw-away certificate authority."""

import ipaddress
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import cast

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_SigningKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
PrivateKey = _SigningKey | ed25519.Ed25519PrivateKey


@dataclass(frozen=True)
class KeyPair:
    certificate: bytes
    key: bytes

    def save(self, directory: Path, stem: str = "tls") -> tuple[Path, Path]:
        certificate, key = directory / f"{stem}.crt", directory / f"{stem}.key"
        certificate.write_bytes(self.certificate)
        key.touch(0o600)
        key.write_bytes(self.key)
        return certificate, key

    def server_context(self, directory: Path) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.save(directory))
        return context


class Authority:
    def __init__(self, own: KeyPair | None = None) -> None:
        """A new one, or the one that `own` is the certificate and key of."""
        if own:
            self._key = cast(_SigningKey, serialization.load_pem_private_key(own.key, None))
            self._name, self.certificate = x509.load_pem_x509_certificate(own.certificate).subject, own.certificate
            return
        self._key = key = ec.generate_private_key(ec.SECP256R1())
        self._name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "unkind")])
        self.certificate = self.sign(self._name, key, [], is_authority=True)

    def server(self, *hosts: str) -> KeyPair:
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        return self._issue("server", [], [usage, x509.SubjectAlternativeName(map(_alternative_name, hosts))])

    def client(self, user: str, *groups: str) -> KeyPair:
        return self._issue(user, list(groups), [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])])

    def _issue(self, name: str, groups: list[str], extensions: list[x509.ExtensionType]) -> KeyPair:
        key = ec.generate_private_key(ec.SECP256R1())
        subject = x509.Name(
            [x509.NameAttribute(NameOID.COMMON_NAME, name)]
            + [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
        )
        pem = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        return KeyPair(self.sign(subject, key, extensions, is_authority=False), pem)

    def sign(
        self,
        subject: x509.Name,
        key: PrivateKey,
        extensions: list[x509.ExtensionType],
        *,
        is_authority: bool,
    ) -> bytes:
        now = datetime.now(UTC)
        enciphers = isinstance(key, rsa.RSAPrivateKey)
        usage = x509.KeyUsage(True, False, enciphers, False, False, is_authority, is_authority, False, False)
        builder = (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(hours=1))
            .not_valid_after(now + timedelta(days=30))
            .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
            .add_extension(usage, critical=True)
        )
        # Python 3.13 refuses a chain without these two identifiers.
        identifiers: list[x509.ExtensionType] = [
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ]
        for extension in identifiers + extensions:
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
