"""Signing in, and a user's own API keys."""

from typing import TypedDict

from aiohttp import web

from cqnode.node.accounts import api_keys, sessions, terminal, users
from cqnode.node.accounts.api_keys import Key, KeyRequest, NewKey
from cqnode.node.accounts.caller import Caller
from cqnode.node.accounts.sessions import Login, Session
from cqnode.node.accounts.terminal import Authorization, Exchange, Grant, Providers, Start
from cqnode.node.accounts.users import Profile
from cqnode.node.api.addresses import base_url
from cqnode.node.api.proxy import client_address
from cqnode.node.api.routing import OPEN, SESSION, Routes
from cqnode.node.node import Node
from cqnode.schema.fields import Model

routes = Routes()


class Keys(TypedDict):
    data: list[Key]


class Message(TypedDict):
    message: str


class UsernameRefusal(TypedDict):
    error: str
    detail: str


class Logout(Model):
    all_devices: bool = False


@routes.post("/auth/login", OPEN)
async def log_in(node: Node, request: web.Request, body: Login) -> Session:
    """Open a session with a password."""
    return await sessions.log_in(node, body, client_address(request, node.settings.trust_forwarded_for))


@routes.post("/auth/logout", SESSION)
async def log_out(node: Node, caller: Caller, query: Logout) -> Message:
    """End this session, or all of this user's."""
    await sessions.log_out(node, caller, query.all_devices)
    return Message(message="Signed out.")


@routes.get("/oauth/providers", OPEN)
async def providers(node: Node) -> Providers:
    """List the ways to sign in from a terminal. There is one: this node's own sign-in page."""
    return terminal.providers(node)


@routes.post("/oauth/native/start", OPEN)
async def start_terminal_login(node: Node, request: web.Request, body: Start) -> Authorization:
    """Give the page on which a user lets a terminal sign in."""
    return terminal.start(base_url(node, request), body)


@routes.post("/oauth/native/exchange", OPEN)
async def finish_terminal_login(node: Node, body: Exchange) -> Grant:
    """Swap the code that the terminal was sent for a session. A code that does not work gets 400."""
    grant = await terminal.exchange(node, body)
    if grant is None:
        raise web.HTTPBadRequest(text="invalid_grant")
    return grant


@routes.get("/users/me", SESSION)
async def profile(node: Node, caller: Caller) -> Profile:
    """Say who is signed in."""
    return await users.profile(node, caller)


@routes.post("/users/me/username", SESSION, status=409)
async def choose_username(caller: Caller) -> UsernameRefusal:
    """Refuse, in the form that cq's CLI knows: an admin names each account, once."""
    return UsernameRefusal(error="username_already_set", detail=f"This account is named {caller.name}")


@routes.post("/users/me/api-keys", SESSION, status=201)
async def create_key(node: Node, caller: Caller, body: KeyRequest) -> NewKey:
    """Make an API key. Its token is shown only now."""
    return await api_keys.create_key(node, caller, caller.name, body)


@routes.get("/users/me/api-keys", SESSION)
async def list_keys(node: Node, caller: Caller) -> Keys:
    """List this user's API keys, newest first."""
    return Keys(data=await api_keys.list_keys(node, caller, caller.name))


@routes.post("/users/me/api-keys/{key_id}/revoke", SESSION)
async def revoke_key(node: Node, caller: Caller, key_id: str) -> Message:
    """Revoke one of this user's API keys."""
    await api_keys.revoke_key(node, caller, key_id, caller.name)
    return Message(message="API key revoked.")
