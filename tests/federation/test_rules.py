"""Properties of the pure rules, over histories in which four organisations crowd onto three unit ids."""

from collections import defaultdict

from hypothesis import given, settings
from hypothesis import strategies as st

from cqnode.schema.lessons import Tier
from cqnode.sync.records import Ref, Retraction, Vote
from cqnode.sync.state import Status, derive
from cqnode.sync.trust import Trust
from support.histories import IDS, KEY_RECORDS, PARTNERS, STRANGER, US, histories, revocation

few = settings(max_examples=60)


def state(records):
    trust, about = Trust(US.org, [*KEY_RECORDS, *records]), defaultdict(list)
    for record in records:
        about[record.unit and record.unit.id].append(record)
    outcomes = {unit_id: derive(unit_id, about, trust, lambda content: False) for unit_id in IDS}
    return {
        unit_id: (one.claims[0].record.org, one.claims[0].record.content, one.claims[0].status, *one[1:])
        for unit_id, one in outcomes.items()
        if one
    }


@few
@given(histories, st.randoms())
def test_neither_order_nor_repeats_matter(records, random):
    shuffled = records + [record for record in records if random.random() < 0.3]
    random.shuffle(shuffled)
    assert state(shuffled) == state(records)


@few
@given(histories)
def test_an_organisation_that_we_never_ruled_on_changes_nothing(records):
    assert state(records) == state([record for record in records if record.org != STRANGER.org])


@few
@given(histories, st.sampled_from([US, *PARTNERS]))
def test_revoking_a_key_is_as_if_it_had_signed_nothing(records, organisation):
    others = [record for record in records if record.key != organisation.spare.id]
    assert state([*records, revocation(organisation)]) == state(others)


@few
@given(histories, st.sampled_from([US, *PARTNERS]), st.sampled_from(IDS))
def test_a_retraction_outranks_everything_of_its_origin_and_nothing_of_anothers(records, origin, unit_id):
    said = {"org": origin.org, "key": origin.key.id, "time": 0, "audience": Tier.PUBLIC}
    before, after = state(records), state([Retraction(**said, unit=Ref(origin.org, unit_id)), *records])
    assert unit_id not in after or after[unit_id][0] != origin.org
    if origin is not US and unit_id in before and before[unit_id][0] != origin.org:
        assert after[unit_id] == before[unit_id]


@few
@given(histories)
def test_what_outsiders_see_rests_on_no_private_record_but_rulings(records):
    def outside(of):
        return {
            key: (org, content, tally)
            for key, (org, content, status, _, _, tally) in of.items()
            if tally and status is Status.APPROVED
        }

    shown = outside(state(records))
    bare = outside(state([one for one in records if one.audience is Tier.PUBLIC or one.kind == "ruling"]))
    assert shown == {unit_id: bare[unit_id] for unit_id in shown}


@few
@given(histories)
def test_only_the_latest_vote_of_another_organisation_counts(records):
    def latest(vote):
        rivals = (one for one in records if isinstance(one, Vote) and one.audience is Tier.PUBLIC)
        return not any(
            (one.org, one.unit) == (vote.org, vote.unit) and one.time > vote.time for one in rivals
        )

    kept = [one for one in records if not isinstance(one, Vote) or one.org == US.org or latest(one)]
    assert state(kept) == state(records)
