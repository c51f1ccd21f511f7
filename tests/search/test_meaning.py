"""The `semantic` extra, on a real model. The first run downloads it."""

import asyncio
import shutil
import sys

import pytest
from huggingface_hub import snapshot_download

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.home import Home
from cqnode.node.knowledge import querying
from cqnode.node.node import Node
from cqnode.node.settings import Settings
from cqnode.schema.lessons import Query
from support.lessons import lesson
from support.nodes import files_holding
from support.waiting import eventually

MODEL = "Xenova/all-MiniLM-L6-v2"
PARAPHRASE = "my laptop has no audio output"
SOUND = lesson(
    "Speakers stay silent after an upgrade", detail="The mixer mutes the sound card.", action="Unmute it."
)
OTHERS = [
    lesson("Rebase before you merge", detail="History stays linear.", action="Use git rebase."),
    lesson("Index foreign keys", detail="Deletes scan the child table.", action="Create the index."),
    lesson("Code ZX9917 means a full disk", detail="The volume has run out.", action="Free some space."),
]


@pytest.fixture
async def site(start_site):
    site = await start_site("acme", search={"model": MODEL})
    assert await site.node.meanings.problem() is None
    return site


async def vectors(node):
    loaded = await node.meanings._loaded()
    return [vector for _, _, vector in await node.store.read.vectors.after(loaded.model.id, 0, 100)]


async def test_a_paraphrase_is_found_and_exact_words_still_count(site):
    sound, _, _, code = [await site.approved(body) for body in [SOUND, *OTHERS]]
    assert await eventually(lambda: site.agent.found(q=PARAPHRASE)) == [sound]
    await site.node.meanings.catch_up()
    assert (await site.agent.found(q="ZX9917"))[0] == code
    assert await site.agent.found(q="recipe for lemon cheesecake") == []
    assert await site.agent.found("audio") == []

    unembedded = await site.approved(lesson("Headphones crackle on Bluetooth"))
    assert (await site.agent.found(q="bluetooth headphones crackle"))[0] == unembedded


async def test_an_exact_code_beats_its_lookalikes(site):
    prose = "The nightly billing export writes invoices for every customer to the archive bucket. " * 3
    exact = await site.approved(lesson("Invoices export slowly", detail=f"{prose} It ends in ECONNRESET."))
    for code in ["ECONNREFUSED", "ECONNABORTED", "ENETRESET"]:
        await site.approved(lesson(code, detail=code, action="Reconnect."))
    await site.node.meanings.catch_up()
    assert (await site.agent.found(q="ECONNRESET"))[0] == exact


async def test_vectors_are_stored_once_and_serve_a_command_too(site):
    sound, _ = await site.approved(SOUND), await site.agent.propose(OTHERS[0])
    await site.node.meanings.catch_up()
    await site.stop()
    async with Node.open(Home(site.home), Settings(**site.settings)) as node:
        [body] = await querying.query(node, OPERATOR, Query(text=PARAPHRASE))
        assert sound.encode() in body
        assert len(await vectors(node)) == 1


async def test_tiers_and_erasure_cover_vectors(site):
    await asyncio.gather(*map(site.published, OTHERS))
    await site.node.meanings.catch_up()
    before = await site.anonymous.query(q="out of storage, and no audio", limit=50)
    sound = await site.approved(SOUND)
    await site.node.meanings.catch_up()
    assert await site.agent.found(q=PARAPHRASE) == [sound]
    assert await site.anonymous.found(q=PARAPHRASE) == []
    assert before and await site.anonymous.query(q="out of storage, and no audio", limit=50) == before

    *_, vector = await vectors(site.node)
    await site.admin.decide(sound, "retract")
    assert await site.agent.found(q=PARAPHRASE) == []
    assert not any((await vectors(site.node))[-1])
    files = [path for path in site.home.rglob("*") if path.is_file()]
    await eventually(lambda: not any(vector[:32] in path.read_bytes() for path in files))
    assert not files_holding(site.home, "Speakers")


async def test_a_model_may_be_a_folder(start_site, tmp_path):
    shutil.copytree(
        snapshot_download(MODEL, allow_patterns=["*.json", "onnx/model.onnx"]), tmp_path / "model"
    )
    site = await start_site("acme", search={"model": str(tmp_path / "model")})
    sound = await site.approved(SOUND)
    await site.node.meanings.catch_up()
    assert await site.agent.found(q=PARAPHRASE) == [sound]
    shutil.rmtree(tmp_path / "model")  # pytest keeps its folders, and this one is large.


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (None, "set search.model"),
        ("./missing", "is not a folder with"),
        ("./broken", "Cannot load the model"),
    ],
)
async def test_without_a_model_search_works_and_the_cause_is_known(start_site, tmp_path, model, cause):
    (tmp_path / "acme/broken").mkdir(parents=True)
    (tmp_path / "acme/broken/model.onnx").write_text("not a model")
    site = await start_site("acme", search={"model": model})
    sound = await site.approved(SOUND)
    assert cause in await site.node.meanings.problem()
    assert await site.agent.found(q="silent speakers") == [sound]


async def test_without_the_extra_the_remedy_is_named(start_site, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastembed", None)
    monkeypatch.delitem(sys.modules, "cqnode.node.search.embedding", raising=False)
    site = await start_site("acme", search={"model": MODEL})
    assert "Install cqnode[semantic]" in await site.node.meanings.problem()


async def test_doctor_says_why_the_model_is_not_in_use(start_site):
    site = await start_site("acme")
    result = await site.cli("doctor", env={"CQNODE_SEARCH_MODEL": "./missing"}, code=None)
    assert "Cannot load the model ./missing" in " ".join(result.out.split())
