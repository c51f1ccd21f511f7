"""Signing in with a password."""

from typing import Annotated, TypedDict

from pydantic import Field

from cqnode.node.accounts import passwords
from cqnode.node.accounts.caller import Caller, Scope
from cqnode.node.accounts.credentials import mint
from cqnode.node.accounts.users import set_password
from cqnode.node.node import Node
from cqnode.node.store.accounts import User
from cqnode.node.store.store import Tables
from cqnode.schema.errors import Forbidden, Throttled, Unauthenticated
from cqnode.schema.fields import NO_NUL, TRIMMED, Model
from cqnode.schema.times import MINUTE_MS, SECOND_MS, now_ms

ATTEMPT_WINDOW_MS = 5 * MINUTE_MS
# One address cannot lock a user out, and many together cannot guess freely.
MAX_ATTEMPTS_PER_ADDRESS = 10
MAX_ATTEMPTS_PER_USER = 100


class Login(Model):
    username: Annotated[str, TRIMMED, Field(max_length=256), NO_NUL]
    password: Annotated[str, Field(max_length=passwords.MAX_PASSWORD_LENGTH)]


class Session(TypedDict):
    token: str
    username: str


async def open_session(node: Node, tables: Tables, user: User) -> Session:
    credential, token = mint(Scope.SESSION, user.id, node.settings.session_lifetime)
    await tables.credentials.drop_expired(user.id, Scope.SESSION, now_ms())
    await tables.credentials.put(credential)
    return Session(token=token, username=user.name)


async def _check_password(node: Node, login: Login, address: str) -> User | None:
    username = login.username.lower()

    async def count_attempt(tables: Tables) -> None:
        """Before the password is checked, so that guesses sent at once are all counted."""
        now = now_ms()
        attempts = await tables.login_attempts.since(username, now - ATTEMPT_WINDOW_MS)
        from_here = [attempt for attempt in attempts if attempt[0] == address]
        for counted, limit in ((from_here, MAX_ATTEMPTS_PER_ADDRESS), (attempts, MAX_ATTEMPTS_PER_USER)):
            if len(counted) >= limit:
                seconds = 1 + (counted[0][1] + ATTEMPT_WINDOW_MS - now) // SECOND_MS
                raise Throttled(
                    f"Too many failed attempts to sign in. Try again in {seconds} seconds", seconds
                )
        await tables.login_attempts.add(username, address, now, forget_before=now - ATTEMPT_WINDOW_MS)

    await node.store.write(count_attempt)
    user = await node.store.read.users.named(login.username)
    return user if await passwords.matches(login.password, user.password_hash if user else None) else None


async def log_in(node: Node, login: Login, address: str) -> Session:
    user = await _check_password(node, login, address)

    async def admit(tables: Tables) -> Session:
        # The user may have been removed, or given a new password, meanwhile.
        if user is None or await tables.users.get(user.id) != user:
            raise Unauthenticated("Invalid username or password")
        await tables.login_attempts.forget(login.username.lower(), address)
        return await open_session(node, tables, user)

    return await node.store.write(admit)


async def change_password(node: Node, caller: Caller, current: str, new: str, address: str) -> Session:
    """All of the user's sessions end, and a new one takes their place."""
    if not await _check_password(node, Login(username=caller.name, password=current), address):
        raise Forbidden("That is not your current password")
    await set_password(node, caller, caller.name, new)
    return await log_in(node, Login(username=caller.name, password=new), address)


async def log_out(node: Node, caller: Caller, everywhere: bool) -> None:
    async def end(tables: Tables) -> None:
        if everywhere:
            await tables.credentials.revoke_all(caller.id, [Scope.SESSION, Scope.TERMINAL], now_ms())
        else:
            await tables.credentials.revoke(caller.credential_id, now_ms())

    await node.store.write(end)
