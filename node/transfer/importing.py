"""Importing units, a commit at a time. A source can be imported any number of times, or stopped anywhere."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.federation.founding import found
from cqnode.node.guardrails.secrets import refuse_secrets
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.node import Node
from cqnode.node.store.scratch import scratch
from cqnode.node.transfer.entries import Entry
from cqnode.node.transfer.forms import shortened
from cqnode.node.transfer.intake import Importing, Intake, Placed
from cqnode.node.transfer.outcomes import Fate, Outcome
from cqnode.node.transfer.rehearsal import Rehearsal
from cqnode.node.transfer.rows import Row
from cqnode.schema.errors import Invalid

_ROWS_PER_COMMIT = 250

_FREE_TEXT = {"domains", "insight", "context", "extensions", "flags", "created_by"}

type _Take = Callable[[Sequence[Placed]], Awaitable[list[Outcome]]]


async def import_rows(
    node: Node, caller: Caller, rows: AsyncIterator[Row], how: Importing, shorten: bool, dry_run: bool
) -> AsyncIterator[list[tuple[Row, Outcome]]]:
    """Yields what became of each row or, in a dry run, what would."""
    caller.require(Role.ADMIN)
    async with _rehearsing(node, caller, how) if dry_run else _importing(node, caller, how) as take:
        async for some in _in_batches(rows):
            cut = [row._replace(document=shortened(row.document)) for row in some] if shorten else some
            entries = [(row.place, _admissible(node, row.entry())) for row in cut]
            needs_node = any(isinstance(entry, Entry) and not entry.is_local for _, entry in entries)
            if needs_node and (not dry_run or node.home.connection.exists()):  # A laptop is only refused.
                await found(node)
            outcomes = await take(entries)
            yield [
                (row, _noting_cut(outcome) if taken != row else outcome)
                for row, taken, outcome in zip(some, cut, outcomes, strict=True)
            ]


@asynccontextmanager
async def _rehearsing(node: Node, caller: Caller, how: Importing) -> AsyncIterator[_Take]:
    with scratch() as seen:
        yield Rehearsal(node, caller.name, how, seen).take


@asynccontextmanager
async def _importing(node: Node, caller: Caller, how: Importing) -> AsyncIterator[_Take]:
    """The history gets the totals at the end, since a line for each commit would bury the rest."""
    totals: Counter[str] = Counter()

    async def take(entries: Sequence[Placed]) -> list[Outcome]:
        async def commit(ledger: Ledger) -> tuple[list[Outcome], Counter[str]]:
            intake = Intake(ledger, caller.name, how)
            return await intake.take(entries), intake.done

        outcomes, done = await node.change(commit)
        totals.update(done)
        return outcomes

    async def note(ledger: Ledger) -> None:
        for action, count in totals.items():
            ledger.note(caller.name, action, f"{count} unit(s) from a file")

    try:
        yield take
    finally:
        if totals:
            await node.change(note)


def _admissible(node: Node, entry: Entry | Invalid) -> Entry | Invalid:
    if isinstance(entry, Invalid):
        return entry
    if entry.is_local and node.store.is_shared:
        return Invalid("it is local, and PostgreSQL holds no local units. Import it on a laptop, with --home")
    try:
        refuse_secrets(entry.model_dump(include=_FREE_TEXT))
    except Invalid as error:
        return error
    return entry


async def _in_batches(rows: AsyncIterator[Row]) -> AsyncIterator[list[Row]]:
    some = []
    async for row in rows:
        some.append(row)
        if len(some) == _ROWS_PER_COMMIT:
            yield some
            some = []
    if some:
        yield some


def _noting_cut(outcome: Outcome) -> Outcome:
    if outcome.fate is not Fate.IMPORTED:
        return outcome
    return outcome._replace(remark=f"Shortened to cq's limits. {outcome.remark}".removesuffix(". "))
