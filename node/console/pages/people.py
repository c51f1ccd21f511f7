"""Users and their roles, one's own account, and what everyone did."""

import asyncio
from typing import Annotated

from aiohttp import web
from pydantic import Field

from cqnode.node.accounts import api_keys, sessions, users
from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.agent.audit import summarise
from cqnode.node.console.pages.entry import NewPassword
from cqnode.node.console.routing import SIGN_IN_PATH, Pages
from cqnode.node.console.visit import Visit
from cqnode.node.knowledge.history import BEYOND_EVERY_EVENT, history
from cqnode.node.node import Node
from cqnode.schema.fields import TRIMMED, Model

pages = Pages()


class Person(Model):
    username: Annotated[str, TRIMMED]


class RoleChange(Person):
    role: Role


class NewPerson(RoleChange):
    password: str | None = None


class Reset(Person, NewPassword):
    pass


class PasswordChange(NewPassword):
    current: str


class Older(Model):
    before: Annotated[int, Field(ge=0, le=BEYOND_EVERY_EVENT)] = BEYOND_EVERY_EVENT


@pages.get("/people", Role.ADMIN)
async def people(visit: Visit, node: Node, caller: Caller) -> web.Response:
    keys = [key for key in await api_keys.list_keys(node, caller, None) if key["is_active"]]
    return await visit.show("people.html", users=await users.list_users(node, caller), keys=keys)


@pages.post("/people", Role.ADMIN)
async def add(visit: Visit, node: Node, caller: Caller, form: NewPerson) -> web.Response:
    await users.add_user(node, caller, form.username, form.role, form.password)
    return visit.go("/people", f"Added {form.username} as {form.role}.")


@pages.post("/people/role", Role.ADMIN)
async def set_role(visit: Visit, node: Node, caller: Caller, form: RoleChange) -> web.Response:
    await users.set_role(node, caller, form.username, form.role)
    return visit.go("/people", f"{form.username} now has the {form.role} role.")


@pages.post("/people/password", Role.ADMIN)
async def reset_password(visit: Visit, node: Node, caller: Caller, form: Reset) -> web.Response:
    await users.set_password(node, caller, form.username, form.confirmed())
    return visit.go("/people", f"Set the password of {form.username}, and ended their sessions.")


@pages.post("/people/remove", Role.ADMIN)
async def remove(visit: Visit, node: Node, caller: Caller, form: Person) -> web.Response:
    await users.remove_user(node, caller, form.username)
    return visit.go("/people", f"Removed {form.username}.")


@pages.post("/people/keys/{key_id}/revoke", Role.ADMIN)
async def revoke_key(visit: Visit, node: Node, caller: Caller, key_id: str) -> web.Response:
    await api_keys.revoke_key(node, caller, key_id, None)
    return visit.go("/people", "Revoked the key. It no longer works.")


@pages.get("/history", Role.ADMIN)
async def history_page(visit: Visit, node: Node, caller: Caller, query: Older) -> web.Response:
    page = await history(node, caller, query.before)
    return await visit.show("history.html", page=page, is_first=query.before == BEYOND_EVERY_EVENT)


@pages.get("/history/agents", Role.ADMIN)
async def agent_calls(visit: Visit, node: Node) -> web.Response:
    summary = await asyncio.to_thread(summarise, node.home)
    return await visit.show("audit.html", summary=summary, policy=node.settings.mcp.policy)


@pages.get("/account", Role.MEMBER)
async def account(visit: Visit) -> web.Response:
    return await visit.show("account.html")


@pages.post("/account/password", Role.MEMBER)
async def change_password(visit: Visit, node: Node, caller: Caller, form: PasswordChange) -> web.Response:
    session = await sessions.change_password(node, caller, form.current, form.confirmed(), visit.address)
    response = visit.go("/account", "Changed your password, and ended your other sessions.")
    return visit.with_session(response, session["token"])


@pages.post("/account/sign-out", Role.MEMBER)
async def sign_out_everywhere(visit: Visit, node: Node, caller: Caller) -> web.Response:
    await sessions.log_out(node, caller, everywhere=True)
    return visit.with_session(visit.go(SIGN_IN_PATH, "Signed out of every browser and terminal."), "")
