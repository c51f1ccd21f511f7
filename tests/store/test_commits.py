"""Transactions, and the change sequence as another process follows it."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from pydantic import SecretStr

from cqnode.node.store.engines import database_at
from cqnode.node.store.history import Event
from cqnode.node.store.sequence import Topic
from cqnode.node.store.store import MAX_BATCH, MAX_WAITING_WRITES, Store
from cqnode.schema.errors import Conflict, Unavailable

pytestmark = pytest.mark.both_engines


@pytest.fixture
def open_store(engine, tmp_path):
    """Each call has connections of its own to one database, as another process would."""
    url = engine.settle(tmp_path).get("database_url")
    return lambda: Store.open(database_at(url and SecretStr(url), tmp_path / "cqnode.db"))


@asynccontextmanager
async def keeping_up(store):
    task = asyncio.create_task(store.keep_up())
    yield
    task.cancel()
    await asyncio.wait([task])


async def note_all(tables, subjects):
    await tables.history.add([Event(1, "test", "noted", subject) for subject in subjects])
    if "poison" in subjects:
        raise Conflict("poison")
    return subjects


async def noted(store):
    return [event.subject for event in await store.read.history.since(0)]


async def test_writes_that_wait_together_share_a_commit(open_store):
    subjects = [str(number) for number in range(MAX_BATCH + 1)]
    async with open_store() as store:
        assert await asyncio.gather(*(store.write_together(note_all, one) for one in subjects)) == subjects
        assert store.commits == 2
        assert await noted(store) == subjects


async def test_a_write_that_fails_leaves_nothing_and_does_not_fail_the_others(open_store):
    async with open_store() as store:
        writes = (store.write_together(note_all, one) for one in ("first", "poison", "last"))
        first, failure, last = await asyncio.gather(*writes, return_exceptions=True)
        assert (first, type(failure), last) == ("first", Conflict, "last")
        assert await noted(store) == ["first", "last"]


async def test_a_caller_that_goes_away_does_not_undo_the_commit_it_shared(open_store):
    async with open_store() as store:
        leaving, staying = (asyncio.create_task(store.write_together(note_all, one)) for one in "ab")
        await asyncio.sleep(0)
        leaving.cancel()
        assert await staying == "b"
        assert await noted(store) == ["a", "b"]


async def test_closing_finishes_the_writes_that_wait(open_store):
    async with open_store() as store:
        writing = asyncio.create_task(store.write_together(note_all, "last"))
        await asyncio.sleep(0)
    assert await writing == "last"
    async with open_store() as store:
        assert await noted(store) == ["last"]


async def test_a_full_queue_refuses_the_next_write_and_keeps_the_rest(open_store):
    async with open_store() as store:
        writes = (store.write_together(note_all, "one") for _ in range(MAX_WAITING_WRITES + 1))
        *kept, refused = await asyncio.gather(*writes, return_exceptions=True)
        assert isinstance(refused, Unavailable)
        assert await noted(store) == kept


async def test_followers_have_seen_a_change_by_the_time_its_caller_hears(open_store):
    async with open_store() as store:
        seen = []

        async def follower():
            seen[:] = await noted(store)

        store.follow(Topic.HISTORY, follower)
        await store.write_together(note_all, "mine")
        assert seen == ["mine"]


async def test_a_follower_skips_none_of_the_changes_that_others_make_at_once(open_store):
    async with open_store() as first, open_store() as second, open_store() as watcher, keeping_up(watcher):
        seen = []

        async def read_on():
            after = seen[-1] if seen else 0
            seen.extend(
                sorted(seq for seq, _ in await watcher.read.history.before(1000, 1000) if seq > after)
            )

        async def write(store):
            for _ in range(50):
                await store.write_together(note_all, "one")

        watcher.follow(Topic.HISTORY, read_on)
        await asyncio.gather(write(first), write(second))
        while (positions := dict(watcher.positions)).get(Topic.HISTORY) != 100:
            await watcher.wait_beyond(positions, Topic.HISTORY)
        assert seen == list(range(1, 101))


async def test_a_database_that_goes_back_in_time_is_not_written_to(open_store, engine, tmp_path):
    async with open_store() as store:
        await store.write_together(note_all, "one")
        engine.sql(tmp_path, "UPDATE topics SET seq = 0")
        with pytest.raises(Unavailable, match="gone back in time"):
            await store.write_together(note_all, "two")
        engine.sql(tmp_path, "UPDATE topics SET seq = 5")
        with pytest.raises(Unavailable, match="Restart"):
            await store.check()
