"""The stored word index: shared between processes, blind to private text, and erased with its units."""

import asyncio
import itertools
import json
import random

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.home import Home
from cqnode.node.knowledge import querying
from cqnode.node.node import Node
from cqnode.node.search import catalog, indexer, pacing, postings
from cqnode.node.search.indexer import MIN_STORED_TEXTS
from cqnode.node.search.words import terms_of
from cqnode.node.settings import Settings
from cqnode.node.store import words
from cqnode.node.store.following import Following
from cqnode.node.store.sequence import Topic
from cqnode.schema.lessons import Query
from support.commands import cqnode
from support.lessons import lesson, write_lines
from support.nodes import files_holding
from support.waiting import eventually

WORDS = "amber basil cedar dune ember fjord grove heath inlet juniper kelp larch marsh nettle".split()  # noqa: SIM905


def random_lessons(rng, count, words=WORDS):
    def prose(most):
        return " ".join(rng.choices(words, k=rng.randint(1, most)))

    return [
        lesson(f"{prose(3)} {rng.getrandbits(40)}", [f"x{prose(1)}"], detail=prose(20)) for _ in range(count)
    ]


def random_queries(rng):
    asked = [{"q": " ".join(rng.sample(WORDS, 3))} for _ in range(10)]
    asked += [{"domains": rng.sample(WORDS, 2)} for _ in range(10)]
    asked += [{"domains": [f"x{rng.choice(WORDS)}"], "q": rng.choice(WORDS)} for _ in range(5)]
    return [query | {"limit": 20} for query in [*asked, {"domains": ["xamber", "kelp"]}]]


async def answers(api, queries):
    replies = [await api.ok("GET", "/knowledge", params=query) for query in queries]
    return [[unit["id"] for unit in reply["data"]] for reply in replies]


async def answers_of_a_new_process(site, queries):
    """As a command gives them: with no index in memory."""
    async with Node.open(Home(site.home), Settings(**site.settings)) as node:
        replies = [await querying.query(node, OPERATOR, Query(**query)) for query in queries]
    return [[json.loads(body)["id"] for body in reply] for reply in replies]


async def stored_entries(site, text):
    return sum(map(len, (await site.node.store.read.words.entries(terms_of(text))).values()))


async def test_what_an_outsider_gets_does_not_depend_on_private_text(site):
    rng = random.Random(1)
    queries = random_queries(rng)
    await asyncio.gather(*map(site.published, random_lessons(rng, 60)))
    before = await answers(site.anonymous, queries)
    assert all(before)

    private = await asyncio.gather(*map(site.approved, random_lessons(rng, 150, [*WORDS[:3], "secret"])))
    await asyncio.gather(*map(site.agent.propose, random_lessons(rng, 20, WORDS[3:5])))
    await asyncio.gather(*map(site.agent.confirm, private[:20]))
    assert await answers(site.agent, queries) != before
    assert await answers(site.anonymous, queries) == before
    assert await site.anonymous.found("secret") == await site.anonymous.found(q="secret") == []


async def test_a_server_and_a_new_process_agree_across_blocks_batches_and_retractions(site, monkeypatch):
    monkeypatch.setattr(words, "BLOCK_BITS", 6)
    monkeypatch.setattr(postings, "BLOCK_BITS", 6)
    monkeypatch.setattr(postings, "MAX_TAIL_BYTES", 10_000)
    rng = random.Random(2)
    queries, held = random_queries(rng), {}
    for count in (150, 30, 5):
        bodies = random_lessons(rng, count)
        held |= dict(zip(await asyncio.gather(*map(site.approved, bodies)), bodies, strict=True))
        for unit_id in rng.sample(list(held), 3):
            await site.admin.decide(unit_id, "retract")
            del held[unit_id]
        assert await answers_of_a_new_process(site, queries) == await answers(site.agent, queries)

        listed = (await site.admin.get("/review/units", text="kelp", limit=500)).json
        expected = {unit_id for unit_id, body in held.items() if "kelp" in str(body["insight"])}
        assert {item["knowledge_unit"]["id"] for item in listed} == expected


async def test_units_that_another_process_imports_are_found_at_once(site, tmp_path):
    assert await site.agent.found("quokka") == []
    lessons = [*random_lessons(random.Random(3), 2 * MIN_STORED_TEXTS), lesson("Quokkas bite")]
    await site.cli("import", write_lines(tmp_path / "lessons.jsonl", lessons), "--approve")
    [unit] = await site.agent.query(q="quokka")
    assert await site.agent.found("quokka") == [unit["id"]]


async def test_a_query_does_not_wait_out_a_backlog_and_later_ones_find_the_rest(site, monkeypatch, caplog):
    early = await site.approved(lesson("Quokkas smile"))
    assert await site.agent.found(q="quokka") == [early]
    monkeypatch.setattr(indexer, "PATIENCE_SECONDS", 0.05)
    async with site.node.words._indexing:  # As while a long backlog is worked through.
        late = await site.approved(lesson("Quokkas bite"))
        assert await site.agent.found(q="quokka") == await site.agent.found("quokka") == [early]
    assert caplog.text.count("not indexed yet") == 1

    async def finds_both():
        return set(await site.agent.found(q="quokka")) == {early, late}

    await eventually(finds_both)
    monkeypatch.undo()
    latest = await site.approved(lesson("Wombats dig"))
    assert await site.agent.found(q="wombat") == [latest]


async def test_a_query_does_not_wait_at_all_for_a_backlog_that_is_far_too_long(site, monkeypatch):
    early = await site.approved(lesson("Quokkas smile"))
    assert await site.agent.found(q="quokka") == [early]
    monkeypatch.setattr(indexer, "PATIENCE_SECONDS", 3600)
    monkeypatch.setattr(indexer, "MAX_AWAITED_TEXTS", 1)
    async with site.node.words._indexing:
        await site.approved(lesson("Quokkas bite"))
        assert await site.agent.found(q="quokka") == [early]


async def test_a_backlog_that_ends_while_it_is_measured_leaves_later_queries_patient(site, monkeypatch):
    async def overtaken(*_):
        await site.node.words.catch_up()
        return True

    early = await site.approved(lesson("Quokkas smile"))
    with monkeypatch.context() as patch:
        patch.setattr(words.Words, "lags_by_over", overtaken)
        assert await site.agent.found(q="quokka") == [early]
    late = await site.approved(lesson("Wombats dig"))
    assert await site.agent.found(q="wombat") == [late]


async def test_each_command_does_its_share_of_a_backlog(tmp_path, monkeypatch):
    home, lessons = tmp_path / "home", [lesson("Quokkas smile"), lesson(), lesson("Quokkas bite")]
    await cqnode(home, "import", write_lines(tmp_path / "lessons.jsonl", lessons), "--approve")
    monkeypatch.setattr(postings, "MAX_TAIL_BYTES", 1)
    monkeypatch.setattr(indexer, "PATIENCE_SECONDS", 2.5)
    monkeypatch.setattr(indexer, "monotonic", itertools.count(step=2).__next__)  # Time for one step.

    async def found():
        async with Node.open(Home(home)) as node:
            return len(await querying.query(node, OPERATOR, Query(q="quokka")))

    assert [await found() for _ in lessons] == [1, 1, 2]


async def test_background_work_waits_for_a_burst_to_end_but_not_for_a_trickle(monkeypatch):
    monkeypatch.setattr(pacing, "_LULL_SECONDS", 0)
    store, steps = Following(None), []

    async def step():
        steps.append(pacing.latest_change(store))
        await asyncio.sleep(0)
        return True

    async def write(each_turn):
        for _ in range(20):
            store.positions[Topic.UNITS] = pacing.latest_change(store) + each_turn
            await asyncio.sleep(0)

    working = asyncio.create_task(pacing.work_between_bursts(store, step))
    await write(1000)
    assert steps == []
    await write(1)
    assert len(steps) > 10
    await write(1000)
    working.cancel()
    assert max(steps) < 22_000


async def test_a_retraction_erases_the_stored_index_too(site):
    unit_id = await site.approved(lesson("Wombats dig", detail="Marsupial burrows collapse."))
    await asyncio.gather(*(site.agent.propose() for _ in range(MIN_STORED_TEXTS)))
    await eventually(stored_entries, site, "wombat marsupial")
    assert await site.agent.found(q="wombat") == [unit_id]

    await site.admin.decide(unit_id, "retract")
    assert await stored_entries(site, "wombat marsupial dig burrow collapse") == 0
    assert await stored_entries(site, "observation") == MIN_STORED_TEXTS
    assert await site.agent.found(q="wombat") == []
    await eventually(
        lambda: not any(files_holding(site.home, word) for word in ("ombat", "arsupi", "burrow"))
    )


async def test_a_text_retracted_while_it_is_being_indexed_is_not_stored(site):
    unit_id = await site.approved(lesson("Wombats dig"))
    edition = await site.node.words.catch_up()
    await site.admin.decide(unit_id, "retract")
    await site.node.store.write(edition.store_tail)
    assert edition.tail
    assert await stored_entries(site, "wombat") == 0


async def test_an_edited_unit_is_found_by_its_new_words_alone(site):
    unit_id = await site.agent.propose(lesson("Wombats dig"))
    await asyncio.gather(*(site.agent.propose() for _ in range(MIN_STORED_TEXTS)))
    assert len((await site.admin.get("/review/units", text="wombat")).json) == 1
    await site.cli("review", "edit", unit_id, "--summary", "Badgers dig")
    await site.admin.decide(unit_id, "approve")
    assert (await site.agent.found(q="wombat"), await site.agent.found(q="badger")) == ([], [unit_id])


async def test_a_snapshot_of_the_index_serves_new_processes_and_goes_with_a_retraction(site, monkeypatch):
    monkeypatch.setattr(catalog, "MIN_CHANGES_SAVED", 10)
    rng = random.Random(4)
    queries = [*random_queries(rng), {"domains": ["xylophone"]}]
    doomed = await site.approved(lesson(domains=["xylophone"]))
    ids = await asyncio.gather(*map(site.approved, random_lessons(rng, 30)))
    assert await answers_of_a_new_process(site, queries) == await answers(site.agent, queries)
    listings, aliases = site.node.store.read.listings, site.node.catalog.aliases.digest
    snapshot = await listings.snapshot(aliases)
    assert b"xylophone" in snapshot

    await asyncio.gather(*map(site.agent.confirm, ids[:3]), *map(site.approved, random_lessons(rng, 3)))
    assert await answers_of_a_new_process(site, queries) == await answers(site.agent, queries)
    assert await listings.snapshot(aliases) == snapshot

    await site.admin.decide(doomed, "retract")
    assert await listings.snapshot(aliases) is None
    await site.node.catalog.save()
    assert b"xylophone" not in await listings.snapshot(aliases)
    assert await answers_of_a_new_process(site, queries) == await answers(site.agent, queries)
    await eventually(lambda: not files_holding(site.home, "xylophone"))
