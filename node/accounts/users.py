"""Adding, listing, changing and removing users."""

import re
from typing import TypedDict

from cqnode.node.accounts.caller import Caller, Role, Scope
from cqnode.node.accounts.passwords import hash_password
from cqnode.node.node import Node
from cqnode.node.store.accounts import User
from cqnode.node.store.history import Event
from cqnode.node.store.store import Tables
from cqnode.schema.errors import Conflict, Invalid, NotFound
from cqnode.schema.fields import new_id
from cqnode.schema.times import now_ms, rfc3339

_NAME = re.compile(r"\w[\w.@+-]{0,63}")


class Profile(TypedDict):
    id: str
    username: str
    role: Role
    has_password: bool
    created_at: str


def _profile(user: User) -> Profile:
    return Profile(
        id=user.id,
        username=user.name,
        role=Role(user.role),
        has_password=user.password_hash is not None,
        created_at=rfc3339(user.created_at),
    )


async def note(tables: Tables, actor: str, action: str, subject: str) -> None:
    await tables.history.add([Event(now_ms(), actor, action, subject)])


async def admins(tables: Tables) -> list[User]:
    return [user for user in await tables.users.all() if user.role == Role.ADMIN]


async def _keep_an_admin(tables: Tables, leaving: User) -> None:
    """One who can sign in is not replaced by one who cannot."""
    others = [admin for admin in await admins(tables) if admin.id != leaving.id]
    is_replaced = any(other.password_hash or not leaving.password_hash for other in others)
    if leaving.role == Role.ADMIN and not is_replaced:
        raise Conflict(f"{leaving.name} is the last admin. First make another admin, with a password")


async def find_user(tables: Tables, caller: Caller, name: str) -> User:
    """Users manage themselves, and admins everyone."""
    if name != caller.name:
        caller.require(Role.ADMIN)
    user = await tables.users.named(name) if _NAME.fullmatch(name) else None
    if user is None:
        raise NotFound("User not found")
    return user


async def profile(node: Node, caller: Caller) -> Profile:
    return _profile(await find_user(node.store.read, caller, caller.name))


async def list_users(node: Node, caller: Caller) -> list[Profile]:
    caller.require(Role.ADMIN)
    return [_profile(user) for user in await node.store.read.users.all()]


async def new_user(name: str, role: Role, password: str | None) -> User:
    if not _NAME.fullmatch(name):
        raise Invalid("A user's name has 1 to 64 letters, digits and the marks _ . @ + -")
    return User(new_id(), name, role, None if password is None else await hash_password(password), now_ms())


async def enrol(tables: Tables, actor: str, user: User) -> None:
    if taken := await tables.users.named(user.name):
        raise Conflict(f"There is already a user named {taken.name}")
    await tables.users.put(user)
    await note(tables, actor, f"added the {user.role}", user.name)


async def add_user(node: Node, caller: Caller, name: str, role: Role, password: str | None) -> Profile:
    """A user with no password cannot sign in, but can hold API keys."""
    caller.require(Role.ADMIN)
    user = await new_user(name, role, password)
    await node.store.write(lambda tables: enrol(tables, caller.name, user))
    return _profile(user)


async def set_password(node: Node, caller: Caller, name: str, password: str) -> None:
    """It also ends the user's sessions, and lifts any throttling of their logins."""
    password_hash = await hash_password(password)

    async def change(tables: Tables) -> None:
        user = await find_user(tables, caller, name)
        await tables.users.put(user._replace(password_hash=password_hash))
        await tables.credentials.revoke_all(user.id, [Scope.SESSION, Scope.TERMINAL], now_ms())
        await tables.login_attempts.forget(user.name.lower())
        await note(tables, caller.name, "changed the password of", user.name)

    await node.store.write(change)


async def set_role(node: Node, caller: Caller, name: str, role: Role) -> None:
    caller.require(Role.ADMIN)

    async def change(tables: Tables) -> None:
        user = await find_user(tables, caller, name)
        if user.role != role:
            await _keep_an_admin(tables, user)
            await tables.users.put(user._replace(role=role))
            await note(tables, caller.name, f"gave the {role} role to", user.name)

    await node.store.write(change)


async def remove_user(node: Node, caller: Caller, name: str) -> None:
    """Their keys and sessions end. Their units and votes stay."""
    caller.require(Role.ADMIN)

    async def remove(tables: Tables) -> None:
        user = await find_user(tables, caller, name)
        await _keep_an_admin(tables, user)
        await tables.credentials.revoke_all(user.id, list(Scope), now_ms())
        await tables.users.delete(user.id)
        await note(tables, caller.name, "removed the user", user.name)

    await node.store.write(remove)
