"""API keys that a cq server made. It hashed their secrets with a pepper, which stays out of the database."""

import hashlib
import hmac
import os
from pathlib import Path

from cqnode.node.files import write_secret

PEPPER_VARIABLE = "CQ_API_KEY_PEPPER"
PEPPERED = "hmac-sha256:"  # Marks a hash that came from a cq server.


def _given() -> list[bytes]:
    return [os.fsencode(pepper)] if (pepper := os.environ.get(PEPPER_VARIABLE)) else []


def keep_given_pepper(keys: Path) -> None:
    """Beside any others, so that several servers can move into one node, and a mistake can be put right."""
    for pepper in _given():
        write_secret(keys / f"cq-{hashlib.sha256(pepper).hexdigest()[:8]}.pepper", pepper)


def known_peppers(keys: Path) -> list[bytes]:
    """Servers that share a database but not a home folder each get it from their environment."""
    return _given() + [path.read_bytes() for path in keys.glob("cq-*.pepper")]


def matches_peppered(secret: str, secret_hash: str, keys: Path) -> bool:
    return any(
        hmac.compare_digest(secret_hash, PEPPERED + hmac.digest(pepper, secret.encode(), "sha256").hex())
        for pepper in known_peppers(keys)
    )
