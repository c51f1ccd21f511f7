"""Signing in with a password."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from cqnode.node.accounts import passwords
from cqnode.node.accounts.caller import Caller, Scope
from cqnode.node.accounts.credentials import mint
from cqnode.node.node import Node
from cqnode.node.store.store import Tables
from cqnode.schema.errors import Throttled, Unauthenticated
from cqnode.schema.fields import NO_NUL, Model
from cqnode.schema.times import MINUTE_MS, SECOND_MS, now_ms

ATTEMPT_WINDOW_MS = 5 * MINUTE_MS
# One address cannot lock a user out, and many together cannot guess freely.
MAX_ATTEMPTS_PER_ADDRESS = 10
MAX_ATTEMPTS_PER_USER = 100


class Login(Model):
    username: Annotated[str, Field(max_length=256), NO_NUL]
    password: Annotated[str, Field(max_length=passwords.MAX_PASSWORD_LENGTH)]


class Session(TypedDict):
    token: str
    username: str


async def log_in(node: Node, login: Login, address: str) -> Session:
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
    if not await passwords.matches(login.password, user.password_hash if user else None) or user is None:
        raise Unauthenticated("Invalid username or password")

    async def open_session(tables: Tables) -> Session:
        if await tables.users.get(user.id) != user:  # Removed, or given a new password, meanwhile.
            raise Unauthenticated("Invalid username or password")
        credential, token = mint(Scope.SESSION, user.id, node.settings.session_lifetime)
        await tables.login_attempts.forget(username, address)
        await tables.credentials.drop_expired(user.id, Scope.SESSION, now_ms())
        await tables.credentials.put(credential)
        return Session(token=token, username=user.name)

    return await node.store.write(open_session)


async def log_out(node: Node, caller: Caller, everywhere: bool) -> None:
    async def end(tables: Tables) -> None:
        if everywhere:
            await tables.credentials.revoke_all(caller.id, [Scope.SESSION], now_ms())
        else:
            await tables.credentials.revoke(caller.credential_id, now_ms())

    await node.store.write(end)
