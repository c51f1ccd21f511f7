"""Signing in from a terminal, as cq's CLI does it: PKCE (RFC 7636) with a loopback redirect (RFC 8252).

1. The terminal sends the hash of a secret and where it listens, and gets a link. Nothing is stored yet.
2. A signed-in user opens the link and allows it. Their browser carries a code to the terminal.
3. The terminal swaps the code and its secret for a session. Right or wrong, that uses the code up.
"""

import base64
import hashlib
import hmac
import re
from typing import Annotated, TypedDict
from urllib.parse import urlencode

from pydantic import AfterValidator, Field

from cqnode.node.accounts import tickets
from cqnode.node.accounts.caller import Caller, Role, Scope
from cqnode.node.accounts.sessions import open_session
from cqnode.node.accounts.users import note
from cqnode.node.node import Node
from cqnode.node.store.store import Tables
from cqnode.schema.errors import Invalid
from cqnode.schema.fields import Model
from cqnode.schema.times import MINUTE_MS

PROVIDER = "cqnode"
CONSENT_PATH = "/terminal"
CODE_LIFETIME_MS = 2 * MINUTE_MS

_CALLBACK = re.compile(r"http://127\.0\.0\.1:([1-9][0-9]{0,4})/cb/[A-Za-z0-9_-]{22,64}")


def _loopback(uri: str) -> str:
    found = _CALLBACK.fullmatch(uri)
    if not found or int(found[1]) > 65535:
        raise ValueError("must be http://127.0.0.1:PORT/cb/ and then 22 to 64 URL-safe characters")
    return uri


class Asking(Model):
    code_challenge: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{43}$", description="S256, in base64url.")]
    redirect_uri: Annotated[str, AfterValidator(_loopback)]


class Start(Asking):
    provider: str


class Exchange(Model):
    exchange_code: str
    code_verifier: str


class Provider(TypedDict):
    name: str
    display_name: str
    enabled: bool


class Providers(TypedDict):
    providers: list[Provider]


class Authorization(TypedDict):
    authorization_url: str


class Grant(TypedDict):
    access_token: str


def challenge_for(verifier: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")


def providers(node: Node) -> Providers:
    return Providers(providers=[Provider(name=PROVIDER, display_name=node.identity.name, enabled=True)])


def start(base_url: str, request: Start) -> Authorization:
    if request.provider.strip().lower() != PROVIDER:
        raise Invalid(f"This node's only provider is {PROVIDER}. Sign in with `auth login {PROVIDER}`")
    asking = urlencode(request.model_dump(exclude={"provider"}))
    return Authorization(authorization_url=f"{base_url}{CONSENT_PATH}?{asking}")


async def answer(node: Node, caller: Caller, asking: Asking, allowed: bool) -> str:
    """Where to send the user's browser."""
    caller.require(Role.MEMBER)
    if not allowed:
        refusal = {"error": "access_denied", "error_description": "The sign-in was refused in the browser"}
        return f"{asking.redirect_uri}?{urlencode(refusal)}"
    code = await node.store.write(
        lambda tables: tickets.issue(
            tables, Scope.TERMINAL, caller.id, CODE_LIFETIME_MS, asking.code_challenge
        )
    )
    return f"{asking.redirect_uri}?exchange_code={code}"


async def exchange(node: Node, request: Exchange) -> Grant | None:
    """A refusal is None, since raising it would roll back the using up of the code."""

    async def redeem(tables: Tables) -> Grant | None:
        ticket = await tickets.find(tables, Scope.TERMINAL, request.exchange_code)
        if ticket is None:
            return None
        await tables.credentials.delete(ticket.id)
        user = await tables.users.get(ticket.owner)
        if user is None or not hmac.compare_digest(ticket.secret_hash, challenge_for(request.code_verifier)):
            return None
        await note(tables, user.name, "signed in a terminal as", user.name)
        return Grant(access_token=(await open_session(node, tables, user))["token"])

    return await node.store.write(redeem)
