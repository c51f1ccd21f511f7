import json
from pathlib import Path

import cq
import pytest

from support.lessons import lesson, write_lines


@pytest.mark.both_engines
async def test_export_then_import_gives_the_same_units(site, run, exported):
    context = {"languages": ["Python"], "frameworks": ["aiohttp"], "pattern": "retry"}
    rich = await site.approved(
        lesson("Naïve 日本語", context=context, extensions={"acme:ticket": {"n": [1]}})
    )
    flagged, replaced, successor = [await site.approved() for _ in range(3)]
    await site.agent.confirm(rich)
    await site.agent.flag(flagged, "duplicate", duplicate_of=rich, detail="Says the same")
    await run(site, "supersede", replaced, successor)

    await run(site, "export", "units.jsonl")
    await run("other", "import", "units.jsonl", "--approve")

    units = await exported("other")
    assert units == [json.loads(line) for line in Path("units.jsonl").read_text().splitlines()]
    read = [cq.KnowledgeUnit.model_validate(unit) for unit in units]
    assert [unit.id for unit in read] == [rich, flagged, replaced, successor]
    assert (read[0].evidence.confidence, read[0].created_by) == (0.6, "agent")
    assert (read[1].flags[0].detail, read[1].flags[0].duplicate_of) == ("Says the same", rich)
    assert read[2].superseded_by == successor
    assert (await run(site, "import", "units.jsonl", "--json")).json["already_present"] == 4


async def test_export_holds_our_approved_units_and_local_ones_when_asked(site, start_site, run, exported):
    partner = await start_site("partner")
    await partner.published()
    await run(partner, "export", "--bundle", "partner.bundle")
    await run(site, "peer", "trust", partner.org)
    await run(site, "import", "partner.bundle")
    assert len(await site.agent.found("testing")) == 1

    ours = [await site.approved(), await site.published()]
    await site.agent.propose()
    await site.admin.decide(await site.agent.propose(), "reject")
    await site.admin.decide(await site.approved(), "retract")
    await run(site, "import", write_lines(Path("local.jsonl"), [lesson(tier="local")]))

    assert [unit["id"] for unit in await exported(site)] == ours
    assert [unit["tier"] for unit in await exported(site, "--local")] == ["private", "public", "local"]


async def test_a_bundle_takes_no_decisions_and_no_local_units(site, run):
    await run(site, "export", "--bundle", "ours.bundle")
    assert "--publish does not apply" in (await run(site, "import", "ours.bundle", "--publish", code=1)).err
    assert "cannot take --local" in (await run(site, "export", "--bundle", "--local", code=1)).err


async def test_an_exported_file_is_for_its_owner_alone(site, run):
    unit_id = await site.approved()
    file = Path("units.jsonl")
    file.write_text("older")
    file.chmod(0o644)

    await run(site, "export", file)

    assert file.stat().st_mode & 0o777 == 0o600 and unit_id in file.read_text()
