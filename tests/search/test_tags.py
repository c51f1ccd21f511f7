"""Tags as agents type them: aliases, and places filled from text and context."""

import asyncio

import cq
import pytest

from cqnode.node.settings import load_settings
from cqnode.schema.errors import Invalid
from support.lessons import lesson


async def test_aliases_match_both_ways_and_other_marks_stay_apart(site):
    names = ["kubernetes", "postgres", "go", "js", "c", "c++", "c#"]
    ids = {name: await site.approved(lesson(domains=[name])) for name in names}
    typed = {"K8s": "kubernetes", "PostgreSQL": "postgres", "golang": "go", "javascript": "js"}
    for tag, name in (typed | {"c": "c", "cpp": "c++", "C_Sharp": "c#"}).items():
        assert await site.agent.found(tag) == [ids[name]]


async def test_two_names_for_one_tag_count_once_and_a_language_has_aliases_too(site):
    twice = await site.approved(lesson(domains=["k8s", "kubernetes"]))
    wider = await site.approved(lesson(domains=["kubernetes", "helm"], context={"languages": ["Go"]}))
    await site.agent.confirm(wider)
    assert await site.agent.found("kube") == [twice, wider]
    await site.agent.flag(twice)
    assert await site.agent.found("kube") == [twice, wider]
    assert await site.agent.found("kube", languages="golang") == [wider, twice]


async def test_an_operator_adds_and_removes_aliases_for_units_already_held(site):
    billing = await site.approved(lesson(domains=["billing"]))
    typescript = await site.approved(lesson(domains=["typescript"]))
    assert (await site.agent.found("moneybags"), await site.agent.found("ts")) == ([], [typescript])

    await site.stop()
    await site.start(search={"aliases": {"Moneybags": "pay", "pay": "billing", "billing": "pay", "ts": "ts"}})
    assert (await site.agent.found("moneybags"), await site.agent.found("ts")) == ([billing], [])


def test_aliases_come_from_a_table_or_a_variable(tmp_path):
    config = tmp_path / "config.toml"
    config.write_text('[search.aliases]\ntf = "terraform"\n"c++20" = "c++"\n')
    assert load_settings(config, {}, {})[0].search.aliases == {"tf": "terraform", "c++20": "c++"}
    variable = {"CQNODE_SEARCH_ALIASES": "tf=tensorflow, np = numpy"}
    assert load_settings(config, variable, {})[0].search.aliases == {"tf": "tensorflow", "np": "numpy"}
    with pytest.raises(Invalid, match=r"CQNODE_SEARCH_ALIASES.*alias=tag"):
        load_settings(config, {"CQNODE_SEARCH_ALIASES": "tf"}, {})


async def test_spare_places_go_to_text_in_any_word_form_after_every_exact_match(site):
    in_summary = await site.approved(lesson("Run migrations in one transaction"))
    in_detail = await site.approved(
        lesson(detail="It failed while we were migrating. " + "Other words. " * 40)
    )
    tagged = await site.approved(lesson(domains=["migrate", "one", "two", "three"]))
    await site.approved(lesson("Nothing to do with it"))
    await site.agent.flag(tagged)
    await site.agent.confirm(in_detail)

    assert await site.agent.found("migrate") == [tagged, in_summary, in_detail]
    assert await site.agent.found("migrate", limit=2) == [tagged, in_summary]
    assert await site.agent.found("migrate", limit=1) == [tagged]


@pytest.mark.parametrize(
    ("tag", "held"),
    [
        ("python", {"context": {"languages": ["Python"]}}),
        ("golang", {"context": {"languages": ["Go"]}}),
        ("rails", {"context": {"frameworks": ["Ruby on Rails"]}}),
        ("retry", {"context": {"pattern": "retries with backoff"}}),
        ("k8s", {"action": "Drain the Kubernetes node first."}),
        ("Connection_Pooling", {"detail": "The pool hands out dead connections."}),
        ("migration", {"domains": ["database-migrations"]}),
    ],
)
async def test_a_tag_is_found_in_context_and_text(site, tag, held):
    unit_id = await site.approved(lesson(**held))
    await site.approved(lesson("Let the connection go"))
    assert await site.agent.found(tag) == [unit_id]


async def test_fillers_rank_by_tags_held_then_context_then_confidence(site):
    both = await site.approved(lesson("Caching breaks deploys"))
    in_language = await site.approved(lesson("Caching hides bugs", context={"languages": ["rust"]}))
    confirmed = await site.approved(lesson("Caching costs memory"))
    plain = await site.approved(lesson("Caching needs keys"))
    await site.agent.flag(both)
    await site.agent.confirm(confirmed)
    assert await site.agent.found("cache", "deploy", languages="rust") == [
        both,
        in_language,
        confirmed,
        plain,
    ]


async def test_a_stock_client_gains_both(site, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("CQ_API_KEY", site.agent.token)
    aliased = await site.approved(lesson(domains=["kubernetes"]))
    filler = await site.approved(lesson("Migrations need a lock"))

    def ask():
        with cq.Client(addr=site.url, local_db_path=tmp_path / "local.db") as client:
            return [unit.id for unit in client.query(["k8s", "migrate"]).units]

    assert await asyncio.to_thread(ask) == [aliased, filler]
