"""The certificate that a node serves: the operator's, or one that it makes itself.

Its own is a self-signed leaf, not an authority, so a client that trusts it trusts these names and no
others. Its key is never replaced, so pins outlive a renewal.
"""

import contextlib
import logging
import ssl
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from cqnode.discovery.addresses import is_loopback_host
from cqnode.discovery.pins import pin_of
from cqnode.node.files import write_secret
from cqnode.node.home import Home
from cqnode.node.settings import Settings
from cqnode.schema.errors import Invalid

LIFETIME = timedelta(days=820)  # Apple's systems refuse more than 825 days.
RENEWAL = timedelta(days=30)
_BACKDATING = timedelta(days=2)
_PEM = serialization.Encoding.PEM

log = logging.getLogger(__name__)


class Files(NamedTuple):
    certificate: Path
    key: Path


def is_served(settings: Settings) -> bool:
    return not settings.plain_http and bool(
        settings.tls_certificate or settings.tls_key or not is_loopback_host(settings.host)
    )


def own_files(home: Home) -> Files:
    return Files(home.keys / "tls.crt", home.keys / "tls.key")


def operators_files(home: Home, settings: Settings) -> Files | None:
    """A relative path is in the home folder. The key may be in the certificate's file."""
    if settings.tls_certificate is None:
        if settings.tls_key:
            raise Invalid("tls_key is set without tls_certificate. Set both, or neither")
        return None
    paths = settings.tls_certificate, settings.tls_key or settings.tls_certificate
    return Files(*(home.path / path.expanduser() for path in paths))


def read_certificate(path: Path) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(path.read_bytes())
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it holds none"
        raise Invalid(f"Cannot read a certificate in PEM from {path}: {cause}") from None


def new_context() -> ssl.SSLContext:
    return ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)


def load(context: ssl.SSLContext, files: Files) -> str:
    """Serve these files from now on. Gives the pin of their key."""
    certificate = read_certificate(files.certificate)
    try:
        for each in (new_context(), context):  # A trial first, since a failure leaves a context unusable.
            each.load_cert_chain(files.certificate, files.key, password="")  # Or OpenSSL would ask for one.
    except OSError as error:
        raise Invalid(
            f"Cannot use {files.key} as the key of {files.certificate}: {error.strerror}. "
            "It must be that certificate's key, in PEM, with no passphrase"
        ) from None
    return pin_of(certificate.public_bytes(serialization.Encoding.DER))


def _as_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host.lower())


def _names(certificate: x509.Certificate) -> list[x509.GeneralName]:
    with contextlib.suppress(x509.ExtensionNotFound):
        return list(certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value)
    return []


def covers(certificate: x509.Certificate, host: str) -> bool:
    wildcard = x509.DNSName(f"*.{host.lower().partition('.')[2]}")
    return any(name in (_as_name(host), wildcard) for name in _names(certificate))


def expires_within(certificate: x509.Certificate, span: timedelta) -> bool:
    return certificate.not_valid_after_utc <= datetime.now(UTC) + span


def keep_own(home: Home, host: str, other_hosts: Sequence[str]) -> Files:
    """Stock clients must be given each new certificate, so one stays while it is good for `host`."""
    files = own_files(home)
    if not files.key.exists():
        made = ec.generate_private_key(ec.SECP256R1())
        format_, unencrypted = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        write_secret(files.key, made.private_bytes(_PEM, format_, unencrypted))
    key = _read_key(files.key)
    with contextlib.suppress(Invalid):
        current = read_certificate(files.certificate)
        if (
            current.public_key() == key.public_key()
            and covers(current, host)
            and not expires_within(current, RENEWAL)
        ):
            return files
    write_secret(files.certificate, _self_signed(key, [host, *other_hosts]).public_bytes(_PEM))
    log.info("made a certificate for %s. `cqnode doctor` says how to have clients trust it", host)
    return files


def _read_key(path: Path) -> ec.EllipticCurvePrivateKey:
    with contextlib.suppress(ValueError, TypeError):
        key = serialization.load_pem_private_key(path.read_bytes(), password=None)
        if isinstance(key, ec.EllipticCurvePrivateKey):
            return key
    raise Invalid(f"{path} is not the TLS key that this node made. Restore it, or delete it for a new one")


def _self_signed(key: ec.EllipticCurvePrivateKey, hosts: Sequence[str]) -> x509.Certificate:
    public, now, serial = key.public_key(), datetime.now(UTC), x509.random_serial_number()
    # A trust store finds a certificate by its subject, so two must not share one.
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"cqnode {serial:x}"[:23])])
    return (
        x509.CertificateBuilder(subject, subject, public, serial)
        .not_valid_before(now - _BACKDATING)
        .not_valid_after(now + LIFETIME)
        .add_extension(x509.SubjectAlternativeName(dict.fromkeys(map(_as_name, hosts))), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(public), critical=False)
        .sign(key, hashes.SHA256())
    )
