"""Which records on one unit id a node lets go of. The choice does not depend on their order of arrival."""

from collections import defaultdict
from collections.abc import Sequence

from cqnode.schema.lessons import Tier
from cqnode.sync.records import Record, Retraction, UnitRecord
from cqnode.sync.state import retractions
from cqnode.sync.trust import Trust

# Every record on an id is read whenever another arrives, so a partner must not pile them up.
MAX_RECORDS_PER_UNIT = 1000
_KEPT_FIRST = {"retraction": 3, "unit": 2, "supersession": 1}


def spent(records: Sequence[Record], trust: Trust) -> list[Record]:
    """Those on a retracted unit, those signed by a revoked key, and a partner's oldest beyond the limit."""
    withdrawn = {retraction.unit for retraction in retractions(records, trust)}
    gone = []
    theirs = defaultdict(list)
    for record in records:
        is_withdrawn = record.unit in withdrawn and not isinstance(record, Retraction)
        if is_withdrawn or (record.org, record.key) in trust.revoked:
            gone.append(record)
        elif record.org != trust.us:
            theirs[record.org].append(record)
    for pile in theirs.values():
        if len(pile) > MAX_RECORDS_PER_UNIT:
            pile.sort(key=lambda one: (_KEPT_FIRST.get(one.kind, 0), one.time, one.model_dump_json()))
            gone += pile[:-MAX_RECORDS_PER_UNIT]
    return gone


def owes_public_retraction(records: Sequence[Record], trust: Trust) -> bool:
    """Whether we published the unit, here or at another office, and have retracted it only in private."""
    ours = [record for record in records if record.org == trust.us and trust.vouches_for(record)]
    retracted_to = {record.audience for record in ours if isinstance(record, Retraction)}
    approved_for = {record.audience for record in ours if isinstance(record, UnitRecord)}
    return retracted_to == {Tier.PRIVATE} and Tier.PUBLIC in approved_for
