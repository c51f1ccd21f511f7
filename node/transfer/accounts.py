"""A cq server's users and API keys. Those already here stay as they are, unless a key was revoked since."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field, ValidationError
from pydantic_core import from_json, to_json

from cqnode.node.accounts.caller import Caller, Role, Scope
from cqnode.node.accounts.passwords import BCRYPT_HASH
from cqnode.node.accounts.peppers import PEPPERED, keep_given_pepper, known_peppers
from cqnode.node.accounts.users import new_user, note
from cqnode.node.federation.founding import found
from cqnode.node.node import Node
from cqnode.node.store.accounts import Credential, User
from cqnode.node.store.cq_database import Row as Columns
from cqnode.node.store.store import Tables
from cqnode.node.transfer.entries import Line, Moment, Time
from cqnode.node.transfer.outcomes import Fate, Outcome
from cqnode.node.transfer.rows import API_KEY, USER, Row
from cqnode.schema.errors import Invalid, explain
from cqnode.schema.fields import Model, RandomId
from cqnode.schema.times import now_ms

_IMPORTED_USER = "imported the user"
_EVENTS_PER_READ = 10_000


def _labels(given: object) -> object:
    return given if isinstance(given, list) else from_json(str(given or "[]"))


class _User(Model):
    id: int | str
    username: Line
    password_hash: Line
    created_at: Moment = None


class _Key(Model):
    id: RandomId
    user_id: int | str | None = None
    username: Line = ""  # In a rejects file, for a key whose user is already here.
    key_hash: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    key_prefix: Line
    name: str
    labels: Annotated[list[str], BeforeValidator(_labels)]
    ttl: Line
    expires_at: Time
    created_at: Moment = None
    last_used_at: Moment = None
    revoked_at: Time | None = None

    def credential(self, owner: User) -> Credential:
        return Credential(
            id=self.id,
            scope=Scope.KEY,
            owner=owner.id,
            secret_hash=PEPPERED + self.key_hash,
            prefix=self.key_prefix,
            created_at=self.created_at or now_ms(),
            expires_at=self.expires_at,
            name=self.name.replace("\0", " "),
            labels=to_json(self.labels).decode(),
            ttl=self.ttl,
            last_used_at=self.last_used_at,
            revoked_at=self.revoked_at,
        )


class Accounts(NamedTuple):
    users: list[tuple[Row, Outcome]]
    api_keys: list[tuple[Row, Outcome]]
    lacks_pepper: bool


async def import_accounts(
    node: Node, caller: Caller, users: Sequence[Columns], keys: Sequence[Columns], dry_run: bool
) -> Accounts:
    """Keys go in without their pepper too, and work from the moment that it is given."""
    caller.require(Role.ADMIN)
    lacks_pepper = bool(keys) and not known_peppers(node.home.keys)
    imported_before = await _imported_before(node.store.read)

    async def take(tables: Tables) -> Accounts:
        intake = _Intake(tables, caller.name, imported_before, dry_run)
        return Accounts(
            [await _outcome(f"user {row.get('username')}", USER, intake.user, row) for row in users],
            [
                await _outcome(f"API key {row.get('id')}", API_KEY, intake.key, intake.naming_owner(row))
                for row in keys
            ],
            lacks_pepper,
        )

    if dry_run:
        return await take(node.store.read)
    await found(node)
    if keys:
        keep_given_pepper(node.home.keys)
    return await node.store.write(take)


async def _imported_before(tables: Tables) -> set[str]:
    names, seq = set(), sys.maxsize
    while events := await tables.history.before(seq, _EVENTS_PER_READ):
        names |= {event.subject for _, event in events if event.action == _IMPORTED_USER}
        seq = events[-1][0]
    return names


async def _outcome(
    place: str, kind: str, take: Callable[[Columns], Awaitable[tuple[Fate, str]]], row: Columns
) -> tuple[Row, Outcome]:
    try:
        fate, remark = await take(row)
    except ValidationError as error:
        fate, remark = Fate.FAILED, explain(error)
    except Invalid as error:
        fate, remark = Fate.FAILED, str(error)
    return Row(place, {kind: row}), Outcome(place, fate, remark=remark)


class _Intake:
    def __init__(self, tables: Tables, importer: str, imported_before: set[str], dry_run: bool) -> None:
        self._tables = tables
        self._importer = importer
        self._imported_before = imported_before
        self._dry_run = dry_run
        self._added: dict[str, User] = {}
        self._owners: dict[str, User | None] = {}  # By cq's id. None for one who was removed here.

    async def user(self, row: Columns) -> tuple[Fate, str]:
        given = _User.model_validate(row)
        name = given.username
        here = self._added.get(name.lower()) or await self._tables.users.named(name)
        if here and here.name != name:
            raise Invalid(f"There is already a user named {here.name}, and case does not tell names apart")
        if name in self._imported_before:
            self._owners[str(given.id)] = here
            return Fate.PRESENT if here else Fate.RETRACTED, ""
        if here:
            self._owners[str(given.id)] = here
            return Fate.PRESENT, "has an account here already, which keeps its role and password"

        has_password = BCRYPT_HASH.fullmatch(given.password_hash)
        user = await new_user(name, Role.REVIEWER, None)  # On a cq server, every user reviews.
        user = user._replace(
            password_hash=given.password_hash if has_password else None,
            created_at=given.created_at or user.created_at,
        )
        self._owners[str(given.id)] = self._added[name.lower()] = user
        if not self._dry_run:
            await self._tables.users.put(user)
            await note(self._tables, self._importer, _IMPORTED_USER, name)
        return (
            Fate.IMPORTED,
            "" if has_password else "has no usable password. Set one with `cqnode user passwd`",
        )

    def naming_owner(self, key: Columns) -> Columns:
        """cq's id of a user means nothing in a rejects file that does not hold that user."""
        owner = self._owners.get(str(key.get("user_id")))
        return {**key, "username": owner.name} if owner else key

    async def _owner(self, key: _Key) -> User | None:
        if str(key.user_id) in self._owners:
            return self._owners[str(key.user_id)]
        if key.username and (owner := await self._tables.users.named(key.username)):
            return owner
        raise Invalid("Its user was not imported")

    async def key(self, row: Columns) -> tuple[Fate, str]:
        given, credentials = _Key.model_validate(row), self._tables.credentials
        if here := await credentials.get(given.id):
            is_same = here.secret_hash == PEPPERED + given.key_hash
            if is_same and given.revoked_at is not None and not self._dry_run:
                await credentials.revoke(given.id, given.revoked_at)
            return Fate.PRESENT, ""
        if (owner := await self._owner(given)) is None:
            return Fate.RETRACTED, ""
        if not self._dry_run:
            await credentials.put(given.credential(owner))
        return Fate.IMPORTED, ""
