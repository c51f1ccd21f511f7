"""Free text."""

import asyncio

from hypothesis import given
from hypothesis import strategies as st
from pyroaring import BitMap

from cqnode.node.search.bitsliced import Numbers, best_first
from cqnode.node.search.words import required_terms, terms_of
from cqnode.schema.lessons import MAX_QUERY_TEXT_LENGTH, Query
from support.lessons import lesson

# What a unit says, and what finds it.
WRITINGS = {
    "Call getUserById once": ["getUserById", "get_user_by_id", "GETUSERBYID", "user id"],
    "Raise max_connections": ["MAX_CONNECTIONS", "maxConnections", "max connection"],
    "Catch XMLParseException": ["xml parse", "org.example.XMLParseException:"],
    "Le café crée un déjà-vu": ["cafe", "CAFÉ", "cafe\u0301", "deja vu"],
    "Die Straße in Łódź": ["strasse", "lodz"],
    "データベースの接続がタイムアウトする": ["接続", "タイムアウトエラー", "ﾃﾞｰﾀﾍﾞｰｽ"],
    "升级Redis之后缓存失效": ["缓存", "redis"],
    "데이터베이스를 다시 시작하세요": ["데이터베이스"],
    "การเชื่อมต่อฐานข้อมูลล้มเหลว": ["ฐานข้อมูล"],
    "Ошибка подключения": ["ОШИБКА"],
    "कनेक्शन विफल": ["कनेक्शन"],
    "Templates in C++17 are slow": ["c++"],
    "Await in C# needs care": ["c#"],
    "Broken since 3.11.4.": ["3.11.4"],
    "Bisect to 9fceb02d0ae598e95dc970b74767f19372d61af8": ["9FCEB02D0AE598E95DC970B74767F19372D61AF8"],
    "Evict pods on Kubernetes": ["k8s"],
}
PASTED = """Traceback (most recent call last):
  File "C:\\Users\\dev\\app\\db.py", line 88, in <module>
    cursor.execute("SELECT * FROM t WHERE a LIKE '%x_' AND NOT b OR (c NEAR d)")  # -e +f ^g {h}:*
sqlite3.OperationalError: database is locked [request 7d1f0c9e-53aa-4be1-b2c7-0e6a9f3d41c8]"""


async def test_identifiers_accents_and_unspaced_text_are_found(site):
    ids = await asyncio.gather(*(site.approved(lesson(writing)) for writing in WRITINGS))
    for unit_id, texts in zip(ids, WRITINGS.values(), strict=True):
        for text in texts:
            assert await site.agent.found(q=text) == [unit_id], text


async def test_a_pasted_error_is_plain_text(site):
    locked = await site.approved(
        lesson("SQLite reports that the database is locked", detail="sqlite3.OperationalError, under load.")
    )
    await site.approved(lesson("Vacuum the database weekly"))
    await site.approved(lesson("Keep each line of a file short"))
    assert (await site.agent.found(q=PASTED))[0] == locked
    assert await site.agent.found(q="-locked") == await site.agent.found(q='"locked*') == [locked]
    for text in ['"', "*", "%", "_", "\\", "AND OR", "(((", "a\0b", "\u202e", "😀"]:
        assert await site.agent.found(q=text) == []


async def test_a_query_needs_tags_or_text(site):
    for params in [{}, {"q": " "}, {"languages": "python"}]:
        refusal = await site.agent.get("/knowledge", **params)
        assert refusal.status == 422
        assert b"domains" in refusal.body
    await site.approved()
    assert await site.agent.found(" ") == []


def test_long_text_keeps_both_its_ends():
    text = Query(text=f"first {'filler ' * 100_000} last\ud800").text
    assert len(text) == MAX_QUERY_TEXT_LENGTH
    assert text.startswith("first") and text.endswith("last?")


async def test_of_many_words_the_first_and_last_256_are_looked_up(site):
    words = [str(1000 + place) for place in range(513)]
    before, middle, after = [await site.approved(lesson(word)) for word in words[255:258]]
    assert set(await site.agent.found(q=" ".join(words[:512]))) == {before, middle, after}
    assert set(await site.agent.found(q=" ".join(words))) == {before, after}


async def test_only_the_40_rarest_words_are_scored(site):
    words = [str(1000 + place) for place in range(40)]
    rare = await site.approved(lesson(" ".join(words)))
    common = [await site.approved(lesson(f"Timeout in {place}")) for place in ("Oslo", "Lima")]
    assert set(await site.agent.found(q=" ".join(["timeout", *words[:39]]))) == {rare, *common}
    assert await site.agent.found(q=" ".join(["timeout", *words])) == [rare]


async def test_a_rare_word_counts_for_more_and_so_does_the_summary(site):
    common = [await site.approved(lesson(f"Timeout number {number}")) for number in range(4)]
    in_detail = await site.approved(lesson(detail="The handshake stalls."))
    in_summary = await site.approved(lesson("The handshake stalls"))
    found = await site.agent.found(q="handshake timeout", limit=10)
    assert found[:2] == [in_summary, in_detail]
    assert found[2:] == sorted(common, reverse=True)


async def test_words_count_for_more_side_by_side_and_near_the_start(site):
    async def approved(*parts):
        return await site.approved(lesson("A note", detail=" ".join(parts)))

    filler = " ".join(["lorem"] * 25)
    apart = await approved(filler, "reset", filler, "connection")
    together = await approved(filler, filler, "connection reset")
    early = await approved("connection reset", filler, filler)
    assert await site.agent.found(q="connection reset") == [early, together, apart]


async def test_tags_context_and_confidence_decide_between_equal_texts(site):
    def variant(tag, language):
        return lesson("The lock file is stale", [tag], context={"languages": [language]})

    npm, cargo, poetry = [
        await site.approved(variant(*pair))
        for pair in [("npm", "js"), ("cargo", "rust"), ("poetry", "python")]
    ]

    async def first(*domains, **params):
        return (await site.agent.found(*domains, q="stale lock", **params))[0]

    for unit_id, tag, language in [
        (npm, "npm", "javascript"),
        (cargo, "cargo", "Rust"),
        (poetry, "poetry", "py"),
    ]:
        assert await first(tag) == await first(languages=language) == unit_id
    await site.agent.confirm(min(npm, cargo, poetry))
    assert await first() == min(npm, cargo, poetry)


async def test_only_units_that_are_served_are_found(start_site):
    site = await start_site("acme", repeat_vote_window=0)
    live, superseded, buried, retracted = [await site.approved(lesson(f"Zebra {n}")) for n in range(4)]
    pending, rejected = [await site.agent.propose(lesson(f"Zebra {n}")) for n in (4, 5)]
    assert len(await site.agent.found(q="zebra")) == 4

    await site.admin.decide(rejected, "reject")
    await site.admin.decide(retracted, "retract")
    await site.cli("supersede", superseded, live)
    for _ in range(4):
        await site.agent.flag(buried)
    assert await site.agent.found(q="zebra") == await site.agent.found("zebra") == [live]
    await site.admin.decide(pending, "approve")
    assert set(await site.agent.found(q="zebra")) == {live, pending}


async def test_reviewers_search_units_of_any_status_for_all_the_words(site):
    approved = await site.approved(lesson("Rotating keys locks users out"))
    pending = await site.agent.propose(lesson("Rotate the key first"))
    await site.agent.propose(lesson("Rotate the logs"))

    async def listed(**params):
        return [
            item["knowledge_unit"]["id"] for item in (await site.admin.get("/review/units", **params)).json
        ]

    assert await listed(text="key rotation") == [pending, approved]
    assert await listed(text="key rotation", status="approved") == [approved]
    assert await listed(text="?!") == []


@given(st.text())
def test_any_text_holds_its_own_words(text):
    assert required_terms(text) <= set(terms_of(text))


@given(st.lists(st.tuples(st.dictionaries(st.integers(0, 40), st.integers(1, 15)), st.integers(1, 31))))
def test_bit_sliced_sums_and_their_order_are_those_of_plain_arithmetic(terms):
    totals, expected = Numbers(), dict.fromkeys(range(41), 0)
    for levels, factor in terms:
        numbers = Numbers()
        for slot, level in levels.items():
            numbers.add(BitMap([slot]), level)
            expected[slot] += level * factor
        totals.add_multiple(numbers, factor)
    assert {slot: totals[slot] for slot in expected} == expected
    ties = [
        {expected[slot] for slot in tied}
        for tied in best_first(BitMap(expected), totals.highest_bits_first())
    ]
    assert ties == [{total} for total in sorted(set(expected.values()), reverse=True)]


async def test_the_command_line_searches_text_aliases_and_word_forms(site):
    locked = await site.approved(lesson("SQLite reports that the database is locked", ["kubernetes"]))
    await site.approved(lesson("Rebase before merging"))
    for arguments in [("--text", PASTED), ("--domain", "k8s"), ("--domain", "locking")]:
        assert [unit["id"] for unit in (await site.cli("query", *arguments, "--json")).json] == [locked]
