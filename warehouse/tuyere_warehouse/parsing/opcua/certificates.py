"""The certificate directory: this client's key and certificate, and the servers that it trusts."""

import hashlib
import os
import socket
from pathlib import Path

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

_VALIDITY_DAYS = 3650
_DER_HEADER_BYTES = 4


class CertificateDirectory:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.certificate_path = root / "certificate.der"
        self.private_key_path = root / "private_key.pem"
        self.trusted_directory = root / "trusted"

    def create_identity(self) -> None:
        """Generate a private key and a self-signed application certificate."""
        key, host_name = cert_gen.generate_private_key(), socket.gethostname()
        names = [x509.UniformResourceIdentifier(f"urn:{host_name}:tuyere"), x509.DNSName(host_name)]
        usages = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
        certificate = cert_gen.generate_self_signed_app_certificate(
            key,
            f"Tuyere@{host_name}",
            {"organizationName": "Tuyere"},
            names,
            usages,
            _VALIDITY_DAYS,
        )
        self.root.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.private_key_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "wb") as file:
            file.write(cert_gen.dump_private_key_as_pem(key))
        self.certificate_path.write_bytes(certificate.public_bytes(Encoding.DER))

    def read_application_uri(self) -> str:
        """Servers require the session's application URI to equal the certificate's."""
        certificate = x509.load_der_x509_certificate(self.certificate_path.read_bytes())
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        return names.value.get_values_for_type(x509.UniformResourceIdentifier)[0]

    def is_trusted(self, certificate: bytes) -> bool:
        return any(
            path.read_bytes() == certificate for path in self.trusted_directory.glob("*.der")
        )

    def add_trusted(self, certificate: bytes) -> None:
        self.trusted_directory.mkdir(parents=True, exist_ok=True)
        (self.trusted_directory / f"{compute_thumbprint(certificate)}.der").write_bytes(certificate)


def get_leaf_certificate(chain: bytes) -> bytes:
    """Return the first of concatenated DER certificates, whose length is in bytes 2 and 3."""
    return chain[: _DER_HEADER_BYTES + int.from_bytes(chain[2:_DER_HEADER_BYTES])]


def compute_thumbprint(certificate: bytes) -> str:
    """Return the SHA-1 thumbprint, by which OPC UA servers list certificates."""
    return hashlib.sha1(certificate, usedforsecurity=False).hexdigest().upper()
