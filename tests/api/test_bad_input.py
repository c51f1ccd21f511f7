"""Bad input gets a 4xx in cq's error shape, and nothing is stored."""

import asyncio
import gzip
import io
import json

import pytest

from support.lessons import lesson


def nested(depth):
    return "[" * depth + "]" * depth


def with_extension(value_as_json):
    return json.dumps(lesson(extensions={"a:b": "VALUE"})).replace('"VALUE"', value_as_json)


BAD_PROPOSALS = {
    "extensions 9 deep": (with_extension(nested(8)), "nested"),
    "extensions 200 deep": (with_extension(nested(200)), "recursion"),
    "extensions 100,000 deep": (with_extension(nested(100_000)), "recursion"),
    "extensions of 20 KB": (with_extension(json.dumps("x" * 20_000)), "16384 bytes"),
    "21 extensions": (json.dumps(lesson(extensions={f"a:{n}": n for n in range(21)})), "at most 20"),
    "an extension without a namespace": (json.dumps(lesson(extensions={"plain": 1})), "namespace:key"),
    "NaN": (with_extension("NaN"), "NaN"),
    "an infinite number": (with_extension("1e999"), "infinite"),
    "a lone surrogate": (json.dumps(lesson("\ud800 half")), "Invalid JSON"),
    "a NUL": (json.dumps(lesson("a\0b")), "NUL"),
    "a blank summary": (json.dumps(lesson(" \n")), "blank"),
    "a 501-character summary": (json.dumps(lesson("x" * 501)), "500 characters"),
    "17 domains": (json.dumps(lesson(domains=map(str, range(17)))), "16 items"),
    "a domain of two lines": (json.dumps(lesson(domains=["a\nstatus:approved"])), "one line"),
    "a language of two lines": (json.dumps(lesson(context={"languages": ["a\nb"]})), "one line"),
    "only blank domains": (json.dumps(lesson(domains=[" "])), "At least one non-empty domain is required"),
    "no insight": ('{"domains": ["a"]}', "Field required"),
    "not an object": ("[]", "object"),
    "not JSON": ("<html>", "Invalid JSON"),
    "not UTF-8": (b'{"domains": ["\xff"]}', "Invalid JSON"),
}


async def pending(site):
    return (await site.admin.ok("GET", "/review/queue"))["total"]


async def test_each_bad_proposal_is_refused_with_its_cause(site):
    for name, (body, cause) in BAD_PROPOSALS.items():
        answer = await site.agent.post("/knowledge", data=body)
        assert answer.status == 422, name
        assert cause in json.dumps(answer.json["detail"]), name
        assert len(answer.body) < 1000, name
    assert await pending(site) == 0


async def test_input_at_every_limit_is_taken(site):
    wide = "\U0001f9ea"
    tags = [f"{number:x}{wide * 63}" for number in range(16)]
    context = {"languages": tags, "frameworks": tags, "pattern": wide * 200}
    extensions = {f"a:{number}": json.loads(nested(7)) for number in range(20)}
    body = lesson(
        wide * 500, tags, detail=wide * 8000, action=wide * 2000, context=context, extensions=extensions
    )
    unit = await site.agent.unit(await site.approved(body))
    assert (unit["insight"], unit["extensions"]) == (body["insight"], extensions)


@pytest.mark.parametrize("chunked", [None, True])
async def test_ten_megabytes_of_extensions_are_too_large(site, chunked):
    body = io.BytesIO(with_extension(json.dumps("x" * 10_000_000)).encode())
    answer = await site.agent.post("/knowledge", data=body, chunked=chunked)
    assert (answer.status, "size" in answer.json["detail"]) == (413, True)
    assert await pending(site) == 0


async def test_a_compressed_body_is_never_inflated(site):
    body = gzip.compress(b" " * 50_000_000)
    answer = await site.agent.post("/knowledge", data=body, headers={"Content-Encoding": "gzip"})
    assert (answer.status, answer.json) == (415, {"detail": "Send the body uncompressed"})


async def test_an_unknown_route_or_method_is_refused_in_cqs_shape(site):
    assert (await site.agent.get("/nothing")).json == {"detail": "Not Found"}
    answer = await site.agent.call("DELETE", "/knowledge")
    assert (answer.status, answer.headers["Allow"]) == (405, "GET,POST")


async def test_every_one_of_200_concurrent_confirmations_counts(start_site):
    site = await start_site("acme", repeat_vote_window=0)
    unit_id = await site.approved()
    await asyncio.gather(*(site.agent.confirm(unit_id) for _ in range(200)))
    evidence = (await site.agent.unit(unit_id))["evidence"]
    assert (evidence["confirmations"], evidence["confidence"]) == (201, 1.0)


async def test_one_account_confirming_in_a_loop_counts_once(site):
    unit_id = await site.approved()
    await asyncio.gather(*(site.agent.confirm(unit_id) for _ in range(20)))
    assert (await site.agent.confirm(unit_id))["evidence"]["confidence"] == 0.6
    colleague = await site.member("colleague")
    assert (await colleague.confirm(unit_id))["evidence"]["confidence"] == 0.7


async def test_a_duplicate_flag_without_a_target_counts_and_is_not_shown(site):
    unit = await site.agent.flag(await site.approved(), "duplicate")
    assert (unit["evidence"]["confidence"], unit["flags"]) == (0.35, [])


async def test_a_retried_proposal_is_one_unit(site):
    body = lesson()
    ids = await asyncio.gather(*(site.agent.propose(body) for _ in range(10)))
    assert set(ids) == {await site.agent.propose(body)}
    assert await pending(site) == 1


async def test_an_idempotency_key_becomes_the_id_and_is_not_anothers_to_take(site):
    key = {"Idempotency-Key": "ku_" + "a" * 32}
    assert (await site.agent.post("/knowledge", lesson(), headers=key)).json["id"] == "ku_" + "a" * 32
    colleague = await site.member("colleague")
    assert (await colleague.post("/knowledge", lesson(), headers=key)).status == 409
    assert (await colleague.post("/knowledge", lesson(), headers={"Idempotency-Key": "mine"})).status == 422
