"""Who decided what on this node."""

from typing import TypedDict

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.node import Node
from cqnode.schema.times import rfc3339

EVENTS_PER_PAGE = 50
BEYOND_EVERY_EVENT = 2**63 - 1


class Happening(TypedDict):
    at: str
    actor: str
    action: str
    subject: str
    summary: str | None  # If the subject is a unit that still has its text.


class HistoryPage(TypedDict):
    events: list[Happening]
    older: int | None  # The `before` of the next page.


async def history(node: Node, caller: Caller, before: int = BEYOND_EVERY_EVENT) -> HistoryPage:
    """Newest first."""
    caller.require(Role.ADMIN)
    found = await node.store.read.history.before(before, EVENTS_PER_PAGE + 1)
    page = found[:EVENTS_PER_PAGE]
    units = await node.store.read.units.with_ids([event.subject for _, event in page])
    summaries = {unit.id: unit.text()["insight"]["summary"] for unit in units if unit.is_reviewable()}
    events = [
        Happening(
            at=rfc3339(time), actor=actor, action=action, subject=subject, summary=summaries.get(subject)
        )
        for _, (time, actor, action, subject) in page
    ]
    return HistoryPage(events=events, older=page[-1][0] if len(found) > len(page) else None)
