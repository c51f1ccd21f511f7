"""Who cast each vote here, and with what detail. None of this leaves the node."""

from collections.abc import Sequence
from typing import NamedTuple

from cqnode.node.store.sequence import Topic
from cqnode.node.store.table import Table


class Ballot(NamedTuple):
    unit_id: str
    voter: str
    is_flag: bool
    time: int
    vote_id: str | None
    retry_key: str | None = None
    detail: str = ""


class Ballots(Table):
    async def add(self, ballots: Sequence[Ballot]) -> None:
        rows = [
            (self._changes.take(Topic.UNITS), *ballot[:-1], ballot.detail.encode() or None)
            for ballot in ballots
        ]
        await self._db.insert("ballots", rows)

    async def retried(self, voters: list[str], retry_keys: list[str]) -> set[tuple[str, str | None]]:
        """Which (voter, retry key) pairs were used before."""
        if not retry_keys:
            return set()
        sql = """SELECT voter, retry_key FROM ballots
                 WHERE voter IN ? AND retry_key IN ? AND retry_key IS NOT NULL"""
        return set(await self._db.run(sql, voters, retry_keys))

    async def counted_since(
        self, unit_ids: list[str], voters: list[str], time: int
    ) -> set[tuple[str, str, bool]]:
        sql = """SELECT DISTINCT unit_id, voter, is_flag FROM ballots
                 WHERE unit_id IN ? AND voter IN ? AND time > ? AND vote_id IS NOT NULL"""
        return set(await self._db.run(sql, unit_ids, voters, time))

    async def details(self, unit_ids: list[str], vote_ids: list[str]) -> dict[str, str]:
        sql = "SELECT vote_id, detail FROM ballots WHERE unit_id IN ? AND vote_id IN ? AND detail IS NOT NULL"
        rows = await self._db.run(sql, unit_ids, vote_ids)
        return {vote_id: detail.decode() for vote_id, detail in rows if detail[0]}

    async def erase_details(self, unit_ids: list[str]) -> None:
        self._changes.erased_text = True
        wiped = self._db.wiped("detail")
        await self._db.run(f"UPDATE ballots SET {wiped} WHERE unit_id IN ? AND detail IS NOT NULL", unit_ids)
