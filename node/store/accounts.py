"""Users, their credentials, and recent attempts to sign in."""

from typing import NamedTuple

from cqnode.node.store.sequence import Topic
from cqnode.node.store.table import RowTable, Table


class User(NamedTuple):
    id: str
    name: str
    role: str
    password_hash: str | None
    created_at: int


class Credential(NamedTuple):
    id: str
    scope: str
    owner: str
    secret_hash: str
    prefix: str
    created_at: int
    expires_at: int | None
    name: str = ""
    labels: str = "[]"
    ttl: str = ""
    last_used_at: int | None = None
    revoked_at: int | None = None

    def is_expired(self, now: int) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def is_active(self, now: int) -> bool:
        return self.revoked_at is None and not self.is_expired(now)


class Users(RowTable[User]):
    name = "users"
    row = User

    async def all(self) -> list[User]:
        return await self._where("TRUE ORDER BY lower(name)")

    async def named(self, name: str) -> User | None:
        return await self._first("lower(name) = lower(?)", name)

    async def put(self, row: User) -> None:
        self._changes.take(Topic.ACCOUNTS)
        await super().put(row)


class Credentials(RowTable[Credential]):
    name = "credentials"
    row = Credential

    async def of(self, owner: str, scope: str) -> list[Credential]:
        return await self._where("owner = ? AND scope = ? ORDER BY created_at DESC, id", owner, scope)

    async def in_scope(self, scope: str) -> list[Credential]:
        return await self._where("scope = ? ORDER BY created_at DESC, id", scope)

    async def revoke(self, credential_id: str, now: int) -> None:
        await self._revoke("id = ?", now, credential_id)

    async def revoke_all(self, owner: str, scopes: list[str], now: int) -> None:
        await self._revoke("owner = ? AND scope IN ?", now, owner, scopes)

    async def _revoke(self, clause: str, now: int, *values: object) -> None:
        self._changes.take(Topic.ACCOUNTS)
        await self._db.run(
            f"UPDATE credentials SET revoked_at = ? WHERE revoked_at IS NULL AND {clause}", now, *values
        )

    async def mark_used(self, ids: list[str], now: int) -> None:
        await self._db.run("UPDATE credentials SET last_used_at = ? WHERE id IN ?", now, ids)

    async def drop_expired(self, owner: str, scope: str, now: int) -> None:
        await self._db.run(
            "DELETE FROM credentials WHERE owner = ? AND scope = ? AND expires_at <= ?", owner, scope, now
        )


class LoginAttempts(Table):
    async def since(self, username: str, time: int) -> list[tuple[str, int]]:
        """The address and time of each, oldest first."""
        return await self._db.run(
            "SELECT address, time FROM login_attempts WHERE username = ? AND time > ? ORDER BY time",
            username,
            time,
        )

    async def add(self, username: str, address: str, time: int, forget_before: int) -> None:
        await self._db.run("DELETE FROM login_attempts WHERE time <= ?", forget_before)
        await self._db.insert("login_attempts", [(username, address, time)])

    async def forget(self, username: str, address: str | None = None) -> None:
        await self._db.run(
            "DELETE FROM login_attempts WHERE username = ? AND address = coalesce(?, address)",
            username,
            address,
        )
