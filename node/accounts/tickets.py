"""Secrets that work once. They are stored, so any server on the database can redeem another's."""

import secrets

from cqnode.node.accounts.caller import Scope
from cqnode.node.accounts.credentials import hash_secret
from cqnode.node.store.accounts import Credential
from cqnode.node.store.store import Tables
from cqnode.schema.times import now_ms


async def issue(tables: Tables, scope: Scope, owner: str, lifetime_ms: int, challenge: str = "") -> str:
    """`challenge` is the hash of a second secret, which whoever redeems the ticket must know."""
    secret, now = secrets.token_urlsafe(24), now_ms()
    await tables.credentials.drop_expired(owner, scope, now)
    await tables.credentials.put(
        Credential(hash_secret(secret), scope, owner, challenge, "", now, now + lifetime_ms)
    )
    return secret


async def find(tables: Tables, scope: Scope, secret: str) -> Credential | None:
    ticket = await tables.credentials.get(hash_secret(secret))
    return ticket if ticket and ticket.scope == scope and ticket.is_active(now_ms()) else None
