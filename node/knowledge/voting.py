"""Confirmations and flags. Each one that counts is a signed record; who cast it stays on this node."""

from typing import NamedTuple

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.guardrails.secrets import refuse_secrets
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.knowledge.presentation import present, unit_not_found
from cqnode.node.node import Node
from cqnode.node.store.ballots import Ballot
from cqnode.node.store.unit import Unit
from cqnode.schema.fields import new_row_id
from cqnode.schema.lessons import FlagRequest, Tier
from cqnode.schema.replies import KnowledgeUnit
from cqnode.sync.audience import Audience
from cqnode.sync.records import Flag, Signed, Vote, digest_of


class _Cast(NamedTuple):
    caller: Caller
    unit_id: str
    flag: FlagRequest | None
    retry_key: str | None


async def vote(
    node: Node, caller: Caller, unit_id: str, flag: FlagRequest | None = None, retry_key: str | None = None
) -> KnowledgeUnit:
    """Confirm a unit or, with `flag`, flag it. A retry, or a repeat within the window, changes nothing."""
    caller.require(Role.MEMBER)
    if flag and flag.detail:
        refuse_secrets({"detail": flag.detail})
    unit = await node.change_together(_count_all, _Cast(caller, unit_id, flag, retry_key))
    [shown] = await present(node, [unit], caller.audience)
    return shown


async def _count_all(ledger: Ledger, casts: list[_Cast]) -> list[Unit | Exception]:
    ids = list({cast.unit_id for cast in casts})
    originals = [cast.flag.duplicate_of for cast in casts if cast.flag and cast.flag.duplicate_of]
    units = await ledger.units(ids + originals)
    voters = list({cast.caller.name for cast in casts})
    retry_keys = [cast.retry_key for cast in casts if cast.retry_key]
    retried = await ledger.tables.ballots.retried(voters, retry_keys)
    window = ledger.settings.repeat_vote_window
    lately = await ledger.tables.ballots.counted_since(ids, voters, ledger.now - window) if window else set()

    results: list[Unit | Exception] = []
    ballots, records = [], []
    last_vote_at: dict[str, int] = {}
    for caller, unit_id, flag, retry_key in casts:
        unit = units.get(unit_id)
        if unit is None or not unit.tally_for(caller.audience):
            results.append(unit_not_found())
            continue
        results.append(unit)
        if retry_key and (caller.name, retry_key) in retried:
            continue
        retried.add((caller.name, retry_key))
        ballot = Ballot(unit_id, caller.name, bool(flag), ledger.now, None, retry_key)
        if window and ballot[:3] in lately:
            ballots += [ballot] if retry_key else []
            continue
        lately.add(ballot[:3])

        # A restored node has forgotten the key, and must give the vote the id that it gave before.
        vote_id = digest_of(f"{caller.id} {unit_id} {retry_key}".encode()) if retry_key else new_row_id()
        ballots.append(ballot._replace(vote_id=vote_id, detail=flag.detail if flag else ""))
        original = _original(unit, units.get(flag.duplicate_of or "") if flag else None)
        if unit.tier is Tier.LOCAL:
            _count_unsigned(ledger, unit, vote_id, flag, original)
        else:
            after = last_vote_at.get(unit_id, unit.inside.our_last_vote_at)
            records.append(_sign(ledger, unit, vote_id, flag, original, after))
            last_vote_at[unit_id] = records[-1].record.time

    await ledger.tables.ballots.add(ballots)
    await ledger.add(records)
    return results


def _original(unit: Unit, named: Unit | None) -> Unit | None:
    """What a duplicate flag may point to. A local unit is never named in a vote that leaves the machine."""
    audience = Audience.MACHINE if unit.tier is Tier.LOCAL else Audience.ORGANISATION
    return named if named and named is not unit and named.tally_for(audience) else None


def _count_unsigned(
    ledger: Ledger, unit: Unit, vote_id: str, flag: FlagRequest | None, original: Unit | None
) -> None:
    if flag:
        counted = Flag(vote_id, flag.reason, ledger.now, original.ref if original else None)
        unit.inside = unit.inside.flagged(counted, ours=True)
    else:
        unit.inside = unit.inside.confirmed(ledger.now, ours=True)
    ledger.put(unit)


def _sign(
    ledger: Ledger, unit: Unit, vote_id: str, flag: FlagRequest | None, original: Unit | None, after: int
) -> Signed:
    named = [unit, original] if original else [unit]
    is_public = ledger.settings.share_votes and all(one.tier is Tier.PUBLIC for one in named)
    return ledger.sign(
        Vote,
        Tier.PUBLIC if is_public else Tier.PRIVATE,
        after,
        unit=unit.ref,
        id=vote_id,
        flag=flag.reason if flag else None,
        duplicate_of=original.ref if original else None,
    )
