"""Who decided what on this node. It holds ids and names, never a unit's text."""

from collections.abc import Sequence
from typing import NamedTuple

from cqnode.node.store.sequence import Topic
from cqnode.node.store.table import Table


class Event(NamedTuple):
    time: int
    actor: str
    action: str
    subject: str  # A unit's id, or the name of a peer, an organisation, a key or a user.


class History(Table):
    async def add(self, events: Sequence[Event]) -> None:
        await self._db.insert("history", [(self._changes.take(Topic.HISTORY), *event) for event in events])

    async def since(self, time: int) -> list[Event]:
        sql = "SELECT time, actor, action, subject FROM history WHERE time >= ? ORDER BY seq"
        return [Event(*row) for row in await self._db.run(sql, time)]

    async def before(self, seq: int, limit: int) -> list[tuple[int, Event]]:
        """Newest first, each beside its number in the change sequence."""
        sql = "SELECT seq, time, actor, action, subject FROM history WHERE seq < ? ORDER BY seq DESC LIMIT ?"
        return [(seq, Event(*event)) for seq, *event in await self._db.run(sql, seq, limit)]
