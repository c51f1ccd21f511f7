"""Importing units. What is already here is left as it is, so a file can be imported any number of times."""

from collections.abc import AsyncIterator, Iterable
from enum import StrEnum
from functools import partial
from itertools import islice
from typing import NamedTuple

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.federation.founding import found
from cqnode.node.guardrails.secrets import refuse_secrets
from cqnode.node.knowledge import approval
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.knowledge.proposing import new_proposal
from cqnode.node.knowledge.reviewing import Approving
from cqnode.node.node import Node
from cqnode.node.store.ballots import Ballot
from cqnode.node.store.unit import Unit
from cqnode.node.transfer.entries import Entry
from cqnode.schema.errors import Invalid
from cqnode.schema.lessons import Tier
from cqnode.sync.records import Signed
from cqnode.sync.state import Status

_ENTRIES_PER_COMMIT = 250


class Importing(Approving):
    approve: bool = False


class Fate(StrEnum):
    IMPORTED = "imported"
    PRESENT = "already_present"
    RETRACTED = "retracted"
    FAILED = "failed"


class Outcome(NamedTuple):
    place: str
    fate: Fate
    unit: Unit | None = None
    remark: str = ""  # Why it failed, or was not published.


async def import_entries(
    node: Node, caller: Caller, entries: Iterable[tuple[str, Entry | Invalid]], how: Importing
) -> AsyncIterator[list[Outcome]]:
    """Yields what became of each entry, a commit at a time."""
    caller.require(Role.ADMIN)
    checked = ((place, _without_secrets(entry)) for place, entry in entries)
    while some := list(islice(checked, _ENTRIES_PER_COMMIT)):
        if any(isinstance(entry, Entry) and entry.tier is not Tier.LOCAL for _, entry in some):
            await found(node)
        yield await node.change(partial(_take_all, some, caller.name, how))


def _without_secrets(entry: Entry | Invalid) -> Entry | Invalid:
    try:
        if isinstance(entry, Entry):
            refuse_secrets(entry.model_dump(mode="json", exclude={"evidence"}))
    except Invalid as error:
        return error
    return entry


async def _take_all(
    entries: list[tuple[str, Entry | Invalid]], importer: str, how: Importing, ledger: Ledger
) -> list[Outcome]:
    fingerprints = {place: entry.fingerprint() for place, entry in entries if isinstance(entry, Entry)}
    named = await ledger.units(entry.id for _, entry in entries if isinstance(entry, Entry) and entry.id)
    copies = await ledger.copies(fingerprints.values())
    outcomes = []
    records: list[Signed] = []
    ballots: list[Ballot] = []
    for place, entry in entries:
        if isinstance(entry, Invalid):
            outcomes.append(Outcome(place, Fate.FAILED, remark=str(entry)))
            continue
        fingerprint = fingerprints[place]
        unit = _already_here(entry, named, copies[fingerprint])
        fate = Fate.PRESENT
        if unit is None:
            unit, fate = _enter(ledger, entry, fingerprint, importer, ballots), Fate.IMPORTED
            named[unit.id] = unit
            copies[fingerprint].append(unit)
        if not unit.body:
            outcomes.append(Outcome(place, Fate.RETRACTED))
        elif unit.fingerprint != fingerprint:
            outcomes.append(
                Outcome(place, Fate.FAILED, remark=f"{unit.id} is already here, with other content")
            )
        else:
            outcomes.append(Outcome(place, fate, unit, _promote(ledger, unit, importer, how, records)))

    published = [one.unit for one in outcomes if one.unit and one.unit.tier is Tier.PUBLIC]
    records += await approval.public_supersessions(ledger, published)
    if added := sum(one.fate is Fate.IMPORTED for one in outcomes):
        ledger.note(importer, "imported", f"{added} unit(s)")
    if made_public := sum(record.kind == "unit" and record.audience is Tier.PUBLIC for record, _ in records):
        ledger.note(importer, "published", f"{made_public} imported unit(s)")
    await ledger.tables.ballots.add(ballots)
    await ledger.add(records)
    return outcomes


def _already_here(entry: Entry, named: dict[str, Unit], copies: list[Unit]) -> Unit | None:
    """An entry with an id is known by that. One without is known by its content."""
    if entry.id in named:
        return named[entry.id]
    for copy in [] if entry.id else copies:
        is_alike = (copy.tier is Tier.LOCAL) == (entry.tier is Tier.LOCAL)
        if copy.body and is_alike and (not entry.extensions or copy.text()["extensions"] == entry.extensions):
            return copy
    return next((copy for copy in copies if copy.status is Status.RETRACTED), None)


def _enter(ledger: Ledger, entry: Entry, fingerprint: str, importer: str, ballots: list[Ballot]) -> Unit:
    unit = new_proposal(ledger, entry.id, entry, fingerprint, entry.created_by or importer)
    unit.inside, details = entry.tally(ledger.trust.us, ledger.now)
    ballots += [Ballot(unit.id, "", True, 0, flag_id, None, detail) for flag_id, detail in details.items()]
    if entry.tier is Tier.LOCAL:
        unit.status, unit.tier = Status.APPROVED, Tier.LOCAL
    return unit


def _promote(ledger: Ledger, unit: Unit, reviewer: str, how: Importing, records: list[Signed]) -> str:
    """Approve and publish as asked. Gives the reason if the unit has to stay private."""
    if unit.origin != ledger.trust.us or unit.tier is not Tier.PRIVATE:
        return ""
    if unit.status is Status.PENDING and (how.approve or how.publish):
        records += approval.approve(ledger, unit, reviewer)
    if unit.status is Status.APPROVED and how.publish and not unit.inside.successor:
        try:
            approval.check_publishable(unit, how.accept_warnings)
        except approval.UnacknowledgedWarnings as warnings:
            return str(warnings)
        records.append(approval.publication(ledger, unit))
    return ""
