"""Ranking what a remote node gave together with what is held locally."""

import random

from cqnode.node.search.merging import merge
from cqnode.schema.lessons import Query
from support.lessons import lesson


async def test_two_nodes_answers_merge_into_what_one_node_would_answer(start_site):
    rng = random.Random(1)
    whole = await start_site("whole")
    for _ in range(30):
        domains = rng.sample(["k8s", "kubernetes", "helm", "dns", "tls"], rng.randint(1, 3))
        unit_id = await whole.approved(
            lesson(domains=domains, context={"languages": [rng.choice(["go", "c"])]})
        )
        await rng.choice([whole.agent.confirm, whole.agent.flag, whole.agent.unit])(unit_id)
    units = await whole.agent.query("kube", "DNS", languages="golang", limit=50)
    query = Query(domains=["kube", "DNS"], languages=["golang"], limit=10)
    assert merge(query, units[1::2][::-1], units[::2], units[:3]) == units[:10]


async def test_fillers_follow_exact_matches_and_text_picks_the_better_source(site):
    ids = [
        await site.approved(body)
        for body in [
            lesson(domains=["deadlock"]),
            lesson("Deadlocks follow retries"),
            lesson("Retries pile up"),
        ]
    ]
    tagged, both, one = [await site.agent.unit(unit_id) for unit_id in ids]
    assert merge(Query(domains=["deadlock"]), [both], [tagged]) == [tagged, both]
    assert merge(Query(text="retry deadlock"), [one], [both]) == [both, one]
    assert merge(Query(text="retry deadlock"), [one, both], []) == [one, both]
    assert merge(Query(text="retry"), [], []) == []


async def test_of_two_copies_the_first_source_wins(site):
    ours = await site.agent.unit(await site.approved())
    assert merge(Query(domains=["testing"]), [ours], [ours | {"tier": "public"}]) == [ours]
