"""Getting in: the first start, signing in and out, and letting a terminal sign in."""

from typing import Annotated

from aiohttp import web

from cqnode.node.accounts import first_start, sessions, terminal
from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.accounts.sessions import Login
from cqnode.node.accounts.terminal import Asking
from cqnode.node.console.forms import ConsolePath
from cqnode.node.console.routing import ANYONE, SIGN_IN_PATH, Pages
from cqnode.node.console.visit import Visit
from cqnode.node.node import Node
from cqnode.schema.errors import Invalid, NotFound
from cqnode.schema.fields import TRIMMED, Model

pages = Pages()

ANY_OTHER_PATH = r"/{page:(?!mcp$)[\w-]+/?}"  # MCP clients expect 405 for a GET of /mcp.


class Destination(Model):
    next: ConsolePath = "/"


class SignIn(Login, Destination):
    pass


class NewPassword(Model):
    password: str
    again: str

    def confirmed(self) -> str:
        if self.password != self.again:
            raise Invalid("The two passwords differ. Type them again")
        return self.password


class SetupLink(Model):
    code: str = ""


class Setup(SetupLink, NewPassword):
    username: Annotated[str, TRIMMED]


class Consent(Asking):
    allow: bool = False


@pages.get(SIGN_IN_PATH, ANYONE)
async def sign_in_page(visit: Visit, node: Node, caller: Caller, query: Destination) -> web.Response:
    if caller.role:
        return visit.go(query.next)
    response = await visit.show(
        "sign_in.html", next=query.next, needs_admin=await first_start.needs_admin(node)
    )
    if visit.request.headers.get("Sec-Fetch-Site") == "cross-site":
        # A link on another site is followed without our strict cookie. One on this page is not.
        response.headers["Refresh"] = f"0; url={visit.url(query.next)}"
    return response


@pages.post(SIGN_IN_PATH, ANYONE)
async def sign_in(visit: Visit, node: Node, form: SignIn) -> web.Response:
    session = await sessions.log_in(node, form, visit.address)
    return visit.with_session(visit.go(form.next), session["token"])


@pages.post("/sign-out", Role.MEMBER)
async def sign_out(visit: Visit, node: Node, caller: Caller) -> web.Response:
    await sessions.log_out(node, caller, everywhere=False)
    return visit.with_session(visit.go(SIGN_IN_PATH, "Signed out."), "")


@pages.get(first_start.SETUP_PATH, ANYONE)
async def setup_page(visit: Visit, node: Node, query: SetupLink) -> web.Response:
    await first_start.require_open(node.store.read, query.code)
    return await visit.show("setup.html", code=query.code)


@pages.post(first_start.SETUP_PATH, ANYONE)
async def set_up(visit: Visit, node: Node, form: Setup) -> web.Response:
    session = await first_start.make_first_admin(node, form.code, form.username, form.confirmed())
    return visit.with_session(visit.go("/", "You are this node's admin."), session["token"])


@pages.get(terminal.CONSENT_PATH, Role.MEMBER)
async def terminal_page(visit: Visit, query: Asking) -> web.Response:
    return await visit.show("terminal.html", asking=query, callback=None)


@pages.post(terminal.CONSENT_PATH, Role.MEMBER)
async def answer_terminal(visit: Visit, node: Node, caller: Caller, form: Consent) -> web.Response:
    callback = await terminal.answer(node, caller, form, form.allow)
    response = await visit.show("terminal.html", callback=callback)
    response.headers["Refresh"] = f"0; url={callback}"  # The policy lets no form redirect to another origin.
    return response


@pages.get(ANY_OTHER_PATH, ANYONE)
async def no_such_page(page: str) -> web.Response:
    raise NotFound(f"The console has no page /{page}")
