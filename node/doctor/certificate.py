"""The TLS certificate, and how clients come to trust it."""

from datetime import timedelta

from yarl import URL

from cqnode.discovery.addresses import is_loopback
from cqnode.node import tls
from cqnode.node.doctor.findings import Finding, fault, ok, warning
from cqnode.node.node import Node
from cqnode.schema.errors import Invalid

_CHECK = "certificate"
_WARN_WITHIN = timedelta(days=14)


def how_to_trust(files: tls.Files, url: str, pin: str) -> str:
    return "\n".join(
        [
            f"cqnode's own clients pin it: cqnode connect {url} --pin {pin}",
            f"For others, copy {files.certificate} (it is no secret) to their machine, and there:",
            "  cq's Python SDK, and its Go CLI on Linux: set SSL_CERT_FILE to the copy, for cq alone",
            "  cq's Go CLI on macOS or Windows, and browsers: add it to the system's trusted certificates",
            "  Node.js: set NODE_EXTRA_CA_CERTS to the copy",
        ]
    )


async def check_certificate(node: Node) -> list[Finding]:
    """It goes by how the node last served, since `serve` may have had options that this command has not."""
    url, pin = node.identity.facts.url, node.identity.facts.pin
    try:
        operators = tls.operators_files(node.home, node.settings)
        if not (pin or (operators and not node.settings.plain_http)):
            return _without_tls(url)
        files = operators or tls.own_files(node.home)
        tls.load(tls.new_context(), files)
    except Invalid as error:
        return [fault(_CHECK, str(error), "Check tls_certificate and tls_key, then restart `cqnode serve`")]

    certificate, host = tls.read_certificate(files.certificate), URL(url).raw_host
    renew = f"Put a new one in {files.certificate}" if operators else "Restart `cqnode serve` for a new one"
    until = f"{certificate.not_valid_after_utc:%Y-%m-%d}"
    if tls.expires_within(certificate, timedelta(0)):
        return [fault(_CHECK, f"It expired on {until}", renew)]
    if host and not tls.covers(certificate, host):
        remedy = f"{renew}, or serve with a --public-url that it names"
        return [warning(_CHECK, f"It does not name {host}, so only clients that pin it connect", remedy)]
    if tls.expires_within(certificate, _WARN_WITHIN):
        return [warning(_CHECK, f"It expires on {until}", renew)]
    if operators:
        return [ok(_CHECK, f"{files.certificate} is good until {until}")]
    return [ok(_CHECK, f"The node made its own, good until {until}", how_to_trust(files, url, pin))]


def _without_tls(url: str) -> list[Finding]:
    if url.startswith("http:") and not is_loopback(url):
        remedy = "Serve without --plain-http, or give the https address of a proxy with --public-url"
        message = f"{url} is plain HTTP, so keys and units cross the network unprotected"
        return [warning(_CHECK, message, remedy)]
    return []
