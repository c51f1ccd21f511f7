"""API keys, by which agents query, propose and vote."""

from collections.abc import Mapping
from typing import Annotated, TypedDict

from pydantic import Field, StringConstraints
from pydantic_core import from_json, to_json

from cqnode.node.accounts.caller import Caller, Role, Scope
from cqnode.node.accounts.credentials import mint
from cqnode.node.accounts.users import find_user, note
from cqnode.node.node import Node
from cqnode.node.store.accounts import Credential
from cqnode.node.store.store import Tables
from cqnode.schema.errors import Conflict, Invalid, NotFound
from cqnode.schema.fields import DISTINCT, ONE_LINE, TRIMMED, Model, Name, null_as
from cqnode.schema.times import DAY_MS, duration_ms, now_ms, rfc3339

MAX_ACTIVE_KEYS = 20
MAX_KEY_DAYS = 365


class KeyRequest(Model):
    name: Name
    ttl: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1, max_length=16)]
    labels: Annotated[
        list[Annotated[str, TRIMMED, Field(max_length=64), ONE_LINE]],
        Field(max_length=16),
        DISTINCT,
        null_as(list),
    ] = Field(default_factory=list)


class Key(TypedDict):
    """cq's server and its CLI name the prefix differently, so both names are sent."""

    id: str
    username: str
    name: str
    labels: list[str]
    prefix: str
    key_prefix: str
    ttl: str
    expires_at: str | None
    created_at: str
    last_used_at: str | None
    revoked_at: str | None
    is_expired: bool
    is_active: bool


class NewKey(Key):
    """The only time the token is shown, again under both of its names."""

    token: str
    api_key: str


def key_state(key: Mapping[str, object]) -> str:
    return "revoked" if key["revoked_at"] else "expired" if key["is_expired"] else "active"


def _key(credential: Credential, username: str) -> Key:
    def moment(time: int | None) -> str | None:
        return None if time is None else rfc3339(time)

    return Key(
        id=credential.id,
        username=username,
        name=credential.name,
        labels=from_json(credential.labels),
        prefix=credential.prefix,
        key_prefix=credential.prefix,
        ttl=credential.ttl,
        expires_at=moment(credential.expires_at),
        created_at=rfc3339(credential.created_at),
        last_used_at=moment(credential.last_used_at),
        revoked_at=moment(credential.revoked_at),
        is_expired=credential.is_expired(now_ms()),
        is_active=credential.is_active(now_ms()),
    )


async def create_key(node: Node, caller: Caller, username: str, request: KeyRequest) -> NewKey:
    lifetime = duration_ms(request.ttl)
    if not 0 < lifetime <= MAX_KEY_DAYS * DAY_MS:
        raise Invalid(f"ttl must be above zero and at most {MAX_KEY_DAYS}d")

    async def create(tables: Tables) -> NewKey:
        user = await find_user(tables, caller, username)
        if (
            sum(key.is_active(now_ms()) for key in await tables.credentials.of(user.id, Scope.KEY))
            >= MAX_ACTIVE_KEYS
        ):
            raise Conflict(f"Maximum of {MAX_ACTIVE_KEYS} active API keys per user")
        credential, token = mint(Scope.KEY, user.id, lifetime)
        credential = credential._replace(
            name=request.name, labels=to_json(request.labels).decode(), ttl=request.ttl
        )
        await tables.credentials.put(credential)
        await note(tables, caller.name, "made an API key for", user.name)
        return {**_key(credential, user.name), "token": token, "api_key": token}

    return await node.store.write(create)


async def list_keys(node: Node, caller: Caller, username: str | None) -> list[Key]:
    """One user's keys, or everyone's, newest first."""
    tables = node.store.read
    if username is not None:
        user = await find_user(tables, caller, username)
        return [_key(key, user.name) for key in await tables.credentials.of(user.id, Scope.KEY)]
    caller.require(Role.ADMIN)
    names = {user.id: user.name for user in await tables.users.all()}
    return [
        _key(key, names[key.owner])
        for key in await tables.credentials.in_scope(Scope.KEY)
        if key.owner in names
    ]


async def revoke_key(node: Node, caller: Caller, key_id: str, username: str | None) -> None:
    """One of this user's keys, or anyone's. Revoking twice is no error."""
    key = next((key for key in await list_keys(node, caller, username) if key["id"] == key_id), None)
    if key is None:
        raise NotFound("API key not found")

    async def revoke(tables: Tables) -> None:
        await tables.credentials.revoke(key_id, now_ms())
        await note(tables, caller.name, "revoked an API key of", key["username"])

    if key["revoked_at"] is None:
        await node.store.write(revoke)
