"""Deciding on one unit or many, and the page that comes before publishing."""

import asyncio
from typing import Annotated, Literal, NamedTuple, assert_never

from aiohttp import web
from pydantic import Field

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.console.forms import ConsolePath
from cqnode.node.console.pages.review import UNITS_PER_LIST
from cqnode.node.console.routing import Pages
from cqnode.node.console.visit import Notice, Visit
from cqnode.node.knowledge import browsing, repairing, reviewing, voting
from cqnode.node.knowledge.readership import readership
from cqnode.node.knowledge.reviewing import AlreadyDecided, Approving, Rejecting
from cqnode.node.node import Node
from cqnode.schema.errors import Conflict, Invalid, NotFound
from cqnode.schema.fields import Model, Remark

pages = Pages()

_SUMMARY_LENGTH = 70
_DONE = {
    "approve": "Approved",
    "approve-publish": "Approved and published",
    "publish": "Published",
    "reject": "Rejected",
    "clear": "Cleared the flags of",
    "confirm": "Confirmed",
    "retract": "Retracted",
    "block": "Blocked",
    "unblock": "Unblocked",
}


class Selection(Model):
    """Each unit is named by its id and, after a dot, the fingerprint of the text that was shown."""

    unit: Annotated[
        list[Annotated[str, Field(pattern=r"^ku_[0-9a-f]{32}(\.[0-9a-f]{32})?$")]],
        Field(max_length=UNITS_PER_LIST),
    ] = Field(default_factory=list)
    next: ConsolePath = "/review"

    def as_read(self) -> dict[str, str | None]:
        if not self.unit:
            raise Invalid("No unit is selected. Tick at least one")
        return {name.partition(".")[0]: name.partition(".")[2] or None for name in self.unit}


class Deciding(Selection):
    verb: Literal[
        "approve", "approve-publish", "publish", "reject", "clear", "confirm", "retract", "block", "unblock"
    ]
    reason: Remark = ""
    accept_warnings: bool = False


class _Outcome(NamedTuple):
    summary: str = ""
    refusal: str = ""


async def _act(node: Node, caller: Caller, form: Deciding, unit_id: str, as_read: str | None) -> object:
    how = Approving(publish=form.verb != "approve", accept_warnings=form.accept_warnings, as_read=as_read)
    match form.verb:
        case "publish":
            return await reviewing.publish(node, caller, unit_id, how)
        case "approve" | "approve-publish":
            return await reviewing.approve(node, caller, unit_id, how)
        case "reject":
            return await reviewing.reject(node, caller, unit_id, Rejecting(reason=form.reason))
        case "clear":
            return await repairing.clear_flags(node, caller, unit_id)
        case "confirm":
            return await voting.vote(node, caller, unit_id)
        case "retract":
            return await reviewing.retract(node, caller, unit_id)
        case "block" | "unblock":
            return await reviewing.block(node, caller, unit_id, undo=form.verb == "unblock")
        case _:
            assert_never(form.verb)


async def _decide(node: Node, caller: Caller, form: Deciding, unit_id: str, as_read: str | None) -> _Outcome:
    try:
        item = await browsing.get_item(node, caller, unit_id)
        await _act(node, caller, form, unit_id, as_read)
    except NotFound:
        return _Outcome(refusal="That unit was retracted first")
    except AlreadyDecided as first:
        return _Outcome(
            refusal=f"{first.reviewer or 'Someone'} {first.status} it first, so your decision was not used"
        )
    except Conflict as error:
        return _Outcome(refusal=str(error))
    summary = " ".join(item["knowledge_unit"]["insight"]["summary"].split())
    return _Outcome(summary if len(summary) <= _SUMMARY_LENGTH else f"{summary[:_SUMMARY_LENGTH]}…")


def _notice(done: str, outcomes: list[_Outcome]) -> Notice:
    refusals = [outcome.refusal for outcome in outcomes if outcome.refusal]
    if len(outcomes) == 1:
        return Notice(f"{refusals[0]}.", True) if refusals else Notice(f"{done} “{outcomes[0].summary}”")
    if not refusals:
        return Notice(f"{done} {len(outcomes)} units.")
    return Notice(f"{done} {len(outcomes) - len(refusals)} of {len(outcomes)} units. {refusals[0]}.", True)


@pages.post("/decide", Role.REVIEWER)
async def decide(visit: Visit, node: Node, caller: Caller, form: Deciding) -> web.Response:
    outcomes = await asyncio.gather(*(_decide(node, caller, form, *one) for one in form.as_read().items()))
    return visit.go(form.next, _notice(_DONE[form.verb], outcomes))


@pages.get("/publish", Role.REVIEWER)
async def before_publishing(visit: Visit, node: Node, caller: Caller, query: Selection) -> web.Response:
    items = [await browsing.get_item(node, caller, unit_id) for unit_id in query.as_read()]
    return await visit.show(
        "publish.html", items=items, readers=await readership(node, caller), next=query.next
    )
