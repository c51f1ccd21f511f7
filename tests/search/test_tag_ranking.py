"""Our ranking equals `cq.scoring` applied to every unit in turn."""

import asyncio
import random

import cq
import pytest
from cq.models import FlagReason
from cq.scoring import apply_confirmation, apply_flag, calculate_relevance
from hypothesis import given
from hypothesis import strategies as st

from cqnode.node.search.index import Index
from cqnode.node.search.ranking import rank_by_tags
from cqnode.node.search.snapshot import Contents
from cqnode.node.store.unit import Listing, Unit
from cqnode.schema.lessons import Content, Query, Tier
from cqnode.schema.tags import BUILT_IN_ALIASES
from cqnode.sync.audience import Audience
from cqnode.sync.state import Status
from cqnode.sync.tally import Tally
from support.lessons import lesson

TAGS = [f"tag{letter}" for letter in "abcdefghijklmnopqrst"]
LANGUAGES = ["ada", "cobol", "lisp"]
FRAMEWORKS = ["django", "flask", "spring"]
PATTERNS = ["", "", "retry", "saga"]


def random_context(rng):
    return {
        "languages": rng.sample(LANGUAGES, rng.randint(0, 2)),
        "frameworks": rng.sample(FRAMEWORKS, rng.randint(0, 2)),
        "pattern": rng.choice(PATTERNS),
    }


def random_tags(rng):
    """Some are common, so that many units tie."""
    count = rng.choice([1, 1, 2, 2, 3, 5, 16])
    return sorted({TAGS[min(int(rng.expovariate(0.3)), len(TAGS) - 1)] for _ in range(count)})


def random_lesson(rng):
    return lesson(domains=random_tags(rng), context=random_context(rng))


def random_query(rng):
    return {"domains": random_tags(rng), "limit": rng.choice([1, 5, 50]), **random_context(rng)}


def brute_force(units, query):
    """cq's floats drift from the hundredths that they stand for, so confidence is rounded."""
    asked = [query[part] for part in ("domains", "languages", "frameworks", "pattern")]
    scored = [
        (calculate_relevance(unit, *asked) * confidence, unit.id)
        for unit in units
        if set(unit.domains) & set(query["domains"]) and (confidence := round(unit.evidence.confidence, 2))
    ]
    return [unit_id for _, unit_id in sorted(scored, reverse=True)[: query["limit"]]]


@pytest.mark.parametrize("seed", range(3))
async def test_a_node_ranks_as_cq_does_through_votes_and_retractions(start_site, seed):
    rng = random.Random(seed)
    site = await start_site("acme", repeat_vote_window=0)
    units = {}

    async def live_through(unit_id, events):
        for event in events:
            if event == "confirm":
                await site.agent.confirm(unit_id)
                units[unit_id] = apply_confirmation(units[unit_id])
            elif event == "flag":
                await site.agent.flag(unit_id)
                units[unit_id] = apply_flag(units[unit_id], FlagReason.INCORRECT)
            else:
                await site.admin.decide(unit_id, "retract")
                del units[unit_id]

    for _ in range(3):
        bodies = [random_lesson(rng) for _ in range(40)]
        ids = await asyncio.gather(*map(site.approved, bodies))
        units |= {id: cq.KnowledgeUnit(id=id, **body) for id, body in zip(ids, bodies, strict=True)}
        await site.agent.propose(random_lesson(rng))
        lives = {
            unit_id: rng.choices(["confirm", "flag"], k=rng.randint(0, 6))
            + ["retract"] * (rng.random() < 0.2)
            for unit_id in rng.sample(list(units), 25)
        }
        await asyncio.gather(*map(live_through, lives, lives.values(), strict=True))

        for query in [random_query(rng) for _ in range(40)]:
            context = {part: value for part, value in query.items() if part != "domains"}
            assert await site.agent.found(*query["domains"], **context) == brute_force(units.values(), query)


@given(st.integers(0, 2**32), st.integers(1, 300), st.integers(1, 4))
def test_the_index_ranks_as_cq_does_however_its_units_change(seed, size, rounds):
    rng = random.Random(seed)
    index, units = Index(BUILT_IN_ALIASES), {}
    ids = [f"ku_{rng.getrandbits(128):032x}" for _ in range(size)]
    for seq in range(1, rounds + 1):
        listings = []
        for slot in rng.sample(range(1, size + 1), rng.randint(1, size)):
            unit_id, body, confidence = (
                ids[slot - 1],
                random_lesson(rng),
                rng.choice([0, 5, 35, 50, 50, 60, 100]),
            )
            tally = Tally(1, 1)._replace(confidence=confidence)
            unit = Unit(unit_id, "us", Status.APPROVED, Tier.PRIVATE, 1, tally)
            unit.set_text(Content(**body), {}, "")
            units[slot] = cq.KnowledgeUnit(id=unit_id, evidence={"confidence": confidence / 100}, **body)
            if rng.random() < 0.1:
                unit.erase(Status.RETRACTED)
                del units[slot]
            listings.append(
                Listing(
                    slot, seq, unit_id, unit.domains, unit.context, unit.marks(), 1, seq * bool(unit.body)
                )
            )
        index.apply(listings)
        if rng.random() < 0.5:
            index = Index(BUILT_IN_ALIASES, Contents.load(index.contents.dump()))

        for query in [random_query(rng) for _ in range(3)]:
            slots = rank_by_tags(index, Query(**query), Audience.ORGANISATION)
            assert list(map(index.id_of, slots)) == brute_force(units.values(), query)
