"""Tokens in cq's format, and turning one into a caller. Only a hash of each secret is stored."""

import base64
import contextlib
import hashlib
import hmac
import re
import secrets
from collections.abc import Callable, Collection, Coroutine
from pathlib import Path
from typing import Any

from cqnode.node.accounts.caller import Caller, Role, Scope
from cqnode.node.accounts.peppers import PEPPERED, matches_peppered
from cqnode.node.settings import Settings
from cqnode.node.store.accounts import Credential
from cqnode.node.store.sequence import Topic
from cqnode.node.store.store import Store, Tables
from cqnode.schema.errors import Unauthenticated, Unavailable
from cqnode.schema.fields import new_id
from cqnode.schema.times import MINUTE_MS, now_ms
from cqnode.sync.audience import Audience

_TOKEN = re.compile(r"cqa\.v1\.([0-9a-f]{32})\.([a-z2-7]{52})")
_RECHECK_MS = MINUTE_MS  # Also how fresh `last_used_at` is.


def hash_secret(secret: str) -> str:
    """A fast hash will do, since secrets are random and long."""
    return hashlib.sha256(secret.encode()).hexdigest()


def mint(scope: Scope, owner: str, lifetime_ms: int | None = None) -> tuple[Credential, str]:
    """A credential to store, and its token, which is not."""
    secret = base64.b32encode(secrets.token_bytes(32)).decode().rstrip("=").lower()
    now = now_ms()
    expires_at = None if lifetime_ms is None else now + lifetime_ms
    credential = Credential(new_id(), scope, owner, hash_secret(secret), secret[:8], now, expires_at)
    return credential, f"cqa.v1.{credential.id}.{secret}"


def _refusal(scopes: Collection[Scope]) -> str:
    return "Invalid API key" if Scope.KEY in scopes else "Invalid or expired token"


class Authenticator:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        spawn: Callable[[Coroutine[Any, Any, None]], object],
        keys: Path,
    ) -> None:
        self._store = store
        self._keys = keys
        self._spawn = spawn
        self._anonymous = {
            "none": None,
            "public": Caller("", Audience.PUBLIC),
            "all": Caller("", Audience.ORGANISATION),
        }[settings.anonymous_read]
        self._cache: dict[str, tuple[Caller, int]] = {}
        store.follow(Topic.ACCOUNTS, self._forget)

    def anonymous(self) -> Caller:
        if self._anonymous is None:
            raise Unauthenticated("Missing or invalid authorization header")
        return self._anonymous

    async def caller(self, token: str, scopes: Collection[Scope]) -> Caller:
        cache = self._cache  # If accounts change during the look-up, its result goes into a discarded cache.
        now = now_ms()
        caller, good_until = cache.get(token, (None, 0))
        if caller is None or good_until <= now:
            caller, good_until = cache[token] = await self._look_up(token, _refusal(scopes), now)
            self._spawn(self._mark_used(caller.credential_id))
        if caller.scope not in scopes:
            raise Unauthenticated(_refusal(scopes))
        return caller

    async def _look_up(self, token: str, refusal: str, now: int) -> tuple[Caller, int]:
        parts = _TOKEN.fullmatch(token)
        credential = await self._store.read.credentials.get(parts[1]) if parts else None
        if not (parts and credential and self._matches(parts[2], credential.secret_hash)):
            raise Unauthenticated(refusal)
        caller = await self._owner(credential)
        if caller is None or credential.revoked_at is not None:
            raise Unauthenticated(refusal, "revoked")
        if credential.is_expired(now):
            raise Unauthenticated(refusal, "expired")
        return caller, min(now + _RECHECK_MS, credential.expires_at or now + _RECHECK_MS)

    def _matches(self, secret: str, secret_hash: str) -> bool:
        if secret_hash.startswith(PEPPERED):
            return matches_peppered(secret, secret_hash, self._keys)
        return hmac.compare_digest(secret_hash, hash_secret(secret))

    async def _owner(self, credential: Credential) -> Caller | None:
        tables, scope = self._store.read, Scope(credential.scope)
        if scope is Scope.FEED:
            peer, facts = await tables.peers.get(credential.owner), await tables.facts.get()
            if peer is None:
                return None
            audience = Audience.ORGANISATION if peer.org == facts.organisation else Audience.PUBLIC
            return Caller(peer.name, audience, None, scope, peer.id, credential.id)
        user = await tables.users.get(credential.owner)
        if user is None:
            return None
        role = Role(user.role) if scope is Scope.SESSION else Role.MEMBER  # An API key never reviews.
        return Caller(user.name, Audience.ORGANISATION, role, scope, user.id, credential.id)

    async def _mark_used(self, credential_id: str) -> None:
        with contextlib.suppress(Unavailable):
            await self._store.write_together(_mark_used, credential_id)

    async def _forget(self) -> None:
        self._cache = {}


async def _mark_used(tables: Tables, credential_ids: list[str]) -> list[None]:
    await tables.credentials.mark_used(credential_ids, now_ms())
    return [None] * len(credential_ids)
