"""Editing a unit, and replacing one with another."""

from aiohttp import web

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.console.forms import ConsolePath, Tags
from cqnode.node.console.routing import Pages
from cqnode.node.console.visit import Visit
from cqnode.node.knowledge import browsing, repairing
from cqnode.node.knowledge.readership import readership
from cqnode.node.knowledge.reviewing import Publishing
from cqnode.node.node import Node
from cqnode.schema.fields import Model

pages = Pages()


class Return(Model):
    next: ConsolePath | None = None


class Editing(Publishing, Return):
    summary: str
    detail: str
    action: str
    domains: Tags
    languages: Tags
    frameworks: Tags
    pattern: str


class Superseding(Model):
    successor: str


@pages.get("/knowledge/{unit_id}/edit", Role.REVIEWER)
async def edit_page(visit: Visit, node: Node, caller: Caller, unit_id: str, query: Return) -> web.Response:
    dossier = await browsing.get_dossier(node, caller, unit_id)
    return await visit.show(
        "edit.html", dossier=dossier, readers=await readership(node, caller), next=query.next
    )


@pages.post("/knowledge/{unit_id}/edit", Role.REVIEWER)
async def edit(visit: Visit, node: Node, caller: Caller, unit_id: str, form: Editing) -> web.Response:
    changes = {
        "domains": form.domains,
        "insight": form.model_dump(include={"summary", "detail", "action"}),
        "context": form.model_dump(include={"languages", "frameworks", "pattern"}),
    }
    result = await repairing.edit(node, caller, unit_id, changes, form)
    notice = (
        "Saved. It is still pending."
        if result == unit_id
        else "Saved as a new unit, which supersedes the old."
    )
    return visit.go(form.next or f"/knowledge/{result}", notice)


@pages.post("/knowledge/{unit_id}/supersede", Role.REVIEWER)
async def supersede(
    visit: Visit, node: Node, caller: Caller, unit_id: str, form: Superseding
) -> web.Response:
    successor_id = form.successor.strip().rpartition("/")[2]  # A link to its page will do.
    await repairing.supersede(node, caller, unit_id, successor_id)
    return visit.go(f"/knowledge/{unit_id}", "Superseded. Agents now get its successor.")
