"""A puller misses nothing when what it wants changes, and does not fetch again what it has read."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cqnode.sync.admission import Interest
from cqnode.sync.feed import Page
from cqnode.sync.position import Position
from support.homes import served
from support.signers import id_of

ORGANISATIONS = st.sampled_from("abc")


class Reader:
    """It keeps only what a store would between pages. The feed is the organisation of each record."""

    def __init__(self, feed):
        self.feed, self.offered = feed, []
        self.cursor, self.saved = "", None

    def read_page(self, wanted):
        """Says whether there may be more."""
        interest = Interest("us", frozenset(wanted), frozenset(), False, 100, 0, True)
        position = Position.resuming(self.cursor, self.saved, interest)
        places = range(int(position.cursor or -1) + 1, int(position.parked_cursor or len(self.feed) - 1) + 1)
        sent = [place for place in places if self.feed[place] in position.asking.wanted][:2]
        reached = position.after(Page(str(sent[-1]) if sent else position.cursor, sent))
        self.cursor, self.saved = reached.cursor, reached.saved
        self.offered += sent
        return bool(sent or position.newcomers)

    def read_all(self, wanted):
        while self.read_page(wanted):
            pass


@given(st.lists(st.tuples(st.lists(ORGANISATIONS, max_size=6), st.sets(ORGANISATIONS)), min_size=1))
def test_nothing_is_missed_however_trust_changes_between_pages(steps):
    reader = Reader([])
    for written, wanted in steps:
        reader.feed += written
        reader.read_page(wanted)
    reader.read_all(wanted)
    assert {place for place, org in enumerate(reader.feed) if org in wanted} <= set(reader.offered)


def test_trusting_one_more_organisation_fetches_its_records_alone():
    reader = Reader(list("abababa"))
    reader.read_all("a")
    reader.read_all("ab")
    assert reader.offered == [0, 2, 4, 6, 1, 3, 5]


def test_a_position_that_cannot_be_read_starts_over():
    reader = Reader(list("aaa"))
    reader.cursor, reader.saved = "1", '["as another version saved it"]'
    reader.read_all("a")
    assert reader.offered == [0, 1, 2]


async def test_a_new_partner_does_not_make_an_old_one_send_everything_again(site, start_peer):
    old = await start_peer("globex", site)
    await old.deliver(first := old.unit())
    asked, usual = [], old.answer

    async def noting(request):
        asked.append(await request.json())
        return await usual(request)

    old.answer = noting
    new = await start_peer("initech", site)
    await new.deliver()
    await old.deliver(second := old.unit())
    assert set(await served(site.node)) == {id_of(first), id_of(second)}
    assert {tuple(one["organisations"]) for one in asked if not one["cursor"]} == {(new.org,)}


async def test_a_page_is_no_longer_than_the_puller_asks(site, start_peer):
    peer = await start_peer("globex", site)
    for _ in range(3):
        await site.published()
    header, *records = (await peer.pull(site, [site.org], limit=2)).body.splitlines()
    rest = await peer.pull(site, [site.org], cursor=json.loads(header)["cursor"])
    assert (len(records), len(rest.body.splitlines()[1:])) == (2, 2)


@pytest.mark.both_engines
async def test_a_feed_stops_at_until_and_gives_the_rest_to_a_later_request(site, start_peer):
    async def page(**request):
        header, *records = (await peer.pull(site, [site.org], **request)).body.splitlines()
        return json.loads(header)["cursor"], len(records)

    peer = await start_peer("globex", site)
    cursor, count = await page()
    await site.published()
    assert await page(until=cursor) == (cursor, count)
    assert await page(cursor=cursor, until=cursor, wait_seconds=50) == (cursor, 0)
    assert (await page(cursor=cursor))[1] == (await page(cursor=cursor, until="unknown"))[1] == 1
