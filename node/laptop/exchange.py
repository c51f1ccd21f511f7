"""One exchange with the node: say who is who, send the outbox, hear the verdicts, pull the feed."""

import math
import time
from collections.abc import Callable, Set
from functools import partial

from cqnode.node.federation import receiving
from cqnode.node.laptop import replica
from cqnode.node.laptop.draining import Drain
from cqnode.node.laptop.line import Line
from cqnode.node.laptop.locks import turn
from cqnode.node.laptop.remote import Recipient, Remote
from cqnode.node.laptop.report import Reach, Report
from cqnode.node.laptop.settling import KEPT_MS, apply_verdicts, remove_finished
from cqnode.node.store.outbox import Entry
from cqnode.node.store.store import Tables
from cqnode.schema.times import now_ms
from cqnode.sync.outbox import FINISHED, MAX_VERDICTS, Kind, Receipt, State, Verdict


class Exchange:
    """With `seconds`, each step makes one request, and more only while that time lasts."""

    def __init__(
        self,
        line: Line,
        remote: Remote,
        report: Report,
        seconds: float = math.inf,
        progress: Callable[[Report], object] | None = None,
    ) -> None:
        self.recipient: Recipient | None = None
        self.has_replica = False
        self._line = line
        self._node = line.node
        self._remote = remote
        self._report = report
        self._deadline = time.monotonic() + seconds
        self._progress = progress or (lambda _: None)
        self._tried: set[str] = set()

    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline

    async def introduce(self, vouched_for: bool = False) -> None:
        """`vouched_for` is a person's word that this address is the node's, as when they connect to it."""
        recipient = self.recipient = await self._remote.identify()
        if recipient is None:
            return
        target, hello = self._line.target, recipient.hello
        # Anyone can relay a node's proof, so entries follow it only to an address or a key that it signed.
        is_there = (
            vouched_for or hello.url == target.url or (hello.pin is not None and hello.pin == target.pin)
        )

        async def bind(tables: Tables) -> None:
            await tables.links.put((await self._line.link(tables))._replace(recipient=recipient.id))
            await tables.outbox.bind(target.url, recipient.id, is_there)

        self.has_replica = self._report.has_replica = await replica.begin(self._node, target.url, hello.org)
        if vouched_for or (await self._line.link()).recipient != recipient.id:
            await self._node.store.write(bind)

    async def _entries(self, state: State) -> list[Entry]:
        recipient = self.recipient.id if self.recipient else ""
        return await self._node.store.read.outbox.bound_for(self._line.target.url, recipient, state)

    async def _untried(self) -> list[Entry]:
        return [entry for entry in await self._entries(State.QUEUED) if entry.id not in self._tried]

    async def drain(self, first: Set[str]) -> None:
        """Send what is queued, beginning with the entries `first`. Each is tried once in an exchange."""
        while await self._untried():
            wait = math.inf if self._deadline == math.inf else self._remote.timeout_seconds if first else 0
            async with turn(self._node.home, "drain", wait) as is_ours:
                if not is_ours:
                    return
                entries = sorted(await self._untried(), key=lambda entry: entry.id not in first)
                self._tried.update(entry.id for entry in entries)
                kinds = {entry.id: entry.kind for entry in entries}
                drain = Drain(self._node, self._remote, self.recipient, self.has_replica)
                async for receipts in drain.send(entries):
                    for receipt in receipts:
                        self._count(receipt, kinds[receipt.key], is_wanted=receipt.key in first)
                    self._progress(self._report)
                    if self._is_late() and first & kinds.keys() <= self._report.receipts.keys():
                        return

    def _count(self, receipt: Receipt, kind: str, is_wanted: bool) -> None:
        if is_wanted:
            self._report.receipts[receipt.key] = receipt
        if receipt.status >= 400:
            self._report.failures[receipt.key] = receipt.detail
        elif kind == Kind.PROPOSE:
            self._report.pushed += 1
        else:
            self._report.votes += 1

    async def pull(self) -> bool:
        """Says whether the replica has reached the end of the feed."""

        def count(page: receiving.Receipt) -> bool:
            self._report.pulled += page.admitted
            self._report.refused_records += page.refusals
            self._progress(self._report)
            return not self._is_late()

        return await replica.pull(self._node, self._remote, count)

    async def _verdicts(self) -> dict[str, Verdict]:
        ids = [entry.unit_id for entry in await self._entries(State.PENDING)] if self.recipient else []
        verdicts: dict[str, Verdict] = {}
        for start in range(0, len(ids), MAX_VERDICTS):
            verdicts |= await self._remote.verdicts(ids[start : start + MAX_VERDICTS])
            if self._is_late():
                break
        return {id: verdicts[id] for id in ids if id in verdicts and verdicts[id].state != "pending"}

    async def run(self, reach: Reach, first: Set[str] = frozenset()) -> None:
        await self.introduce()
        await self.drain(first)
        if reach is Reach.SEND:
            return
        verdicts, pull = await self._verdicts(), reach is Reach.PULL
        # Our copy of an approved unit is erased, so the replica must have the unit by then.
        approved = {id for id, verdict in verdicts.items() if verdict.state == "approved"}
        if self.has_replica and (pull or approved) and not await self.pull():
            verdicts = {id: verdict for id, verdict in verdicts.items() if id not in approved}
        if verdicts:
            for entry in await self._node.change(partial(apply_verdicts, verdicts)):
                self._report.verdicts[entry.state] += 1
                self._tried.discard(entry.id)
            votes = self._report.votes
            await self.drain(first)
            if self.has_replica and pull and self._report.votes > votes:
                await self.pull()
        if await self._node.store.read.outbox.unchanged_since(now_ms() - KEPT_MS, FINISHED):
            await self._node.change(remove_finished)
