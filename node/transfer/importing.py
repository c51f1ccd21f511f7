"""Importing units, a commit at a time. A source can be imported any number of times, or stopped anywhere."""

from collections.abc import AsyncIterator
from functools import partial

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


async def import_rows(
    node: Node, caller: Caller, rows: AsyncIterator[Row], how: Importing, shorten: bool, dry_run: bool
) -> AsyncIterator[list[tuple[Row, Outcome]]]:
    """Yields what became of each row or, in a dry run, what would."""
    caller.require(Role.ADMIN)
    with scratch() as seen:
        rehearsal = Rehearsal(node, caller.name, how, seen) if dry_run else None
        async for some in _in_batches(rows):
            cut = [row._replace(document=shortened(row.document)) for row in some] if shorten else some
            entries = [(row.place, _admissible(node, row.entry())) for row in cut]
            needs_node = any(isinstance(entry, Entry) and not entry.is_local for _, entry in entries)
            if needs_node and (not dry_run or node.home.connection.exists()):  # A laptop is only refused.
                await found(node)
            outcomes = await (
                rehearsal.take(entries) if rehearsal else node.change(partial(_take, caller, how, entries))
            )
            yield [
                (row, _noting_cut(outcome) if taken != row else outcome)
                for row, taken, outcome in zip(some, cut, outcomes, strict=True)
            ]


async def _take(caller: Caller, how: Importing, entries: list[Placed], ledger: Ledger) -> list[Outcome]:
    return await Intake(ledger, caller.name, how).take(entries)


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
