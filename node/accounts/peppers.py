"""API keys that a cq server made. It hashed their secrets with a pepper, which stays out of the database."""

import hashlib
import hmac
from pathlib import Path

from cqnode.node.home import write_secret

PEPPERED = "hmac-sha256:"  # Marks a hash that came from a cq server.


def keep_pepper(pepper: bytes, keys: Path) -> None:
    """Beside any others, so that several servers can move into one node, and a mistake can be put right."""
    write_secret(keys / f"cq-{hashlib.sha256(pepper).hexdigest()[:8]}.pepper", pepper)


def kept_peppers(keys: Path) -> list[bytes]:
    return [path.read_bytes() for path in keys.glob("cq-*.pepper")]


def matches_peppered(secret: str, secret_hash: str, keys: Path) -> bool:
    return any(
        hmac.compare_digest(secret_hash, PEPPERED + hmac.digest(pepper, secret.encode(), "sha256").hex())
        for pepper in kept_peppers(keys)
    )
