"""The store's shortcuts and erasures against the pure rules: any order of arrival ends in the same rows."""

import random
from collections import defaultdict

import pytest

from cqnode.node.federation.receiving import receive
from cqnode.node.store.facts import HomeFacts
from cqnode.sync.admission import Verified
from cqnode.sync.state import Status, derive
from cqnode.sync.trust import Trust
from support.histories import IDS, KEY_RECORDS, ORGANISATIONS, US, history, revocation, signed


def by_the_rules(records):
    trust, about = Trust(US.org, [*KEY_RECORDS, *records]), defaultdict(list)
    for record in records:
        about[record.unit and record.unit.id].append(record)
    outcomes = {unit_id: derive(unit_id, about, trust, lambda content: False) for unit_id in IDS}
    return {
        unit_id: (one.claims[0].record.org, one.claims[0].fingerprint, one.inside, one.outside)
        for unit_id, one in outcomes.items()
        if one and one.claims[0].status is Status.APPROVED
    }


async def deliver(node, records, dice):
    queue = dice.sample(records, len(records)) + dice.choices(records, k=5)
    while queue:
        size = dice.choice([1, 1, 2, 10])
        page, queue = Verified(queue[:size], []), queue[size:]
        await node.change(lambda ledger, page=page: receive(ledger, page, "an office"))


@pytest.mark.parametrize("seed", range(30))
async def test_a_replica_ends_with_what_the_rules_say(open_home, tmp_path, seed):
    """A replica signs nothing, so it holds no records but these."""
    dice, records = random.Random(seed), history(seed, 40)
    revokes = seed % 3 == 0
    records += [revocation(dice.choice(ORGANISATIONS))] * revokes
    node = await open_home(tmp_path / "replica")
    await node.store.write(lambda tables: tables.facts.put(HomeFacts(organisation=US.org)))
    await deliver(node, list(map(signed, KEY_RECORDS)), dice)
    for _ in range(1 + revokes):  # A revocation restarts the cursors.
        await deliver(node, list(map(signed, records)), dice)

    rows = await node.store.read.units.with_ids(IDS)
    held = {
        row.id: (row.origin, row.fingerprint, row.inside, row.outside)
        for row in rows
        if row.status is Status.APPROVED
    }
    assert held == by_the_rules(records)
