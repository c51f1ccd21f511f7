"""JSON as programs print it and as people save it."""

import io
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cqnode.node.transfer.entries import Entry
from cqnode.node.transfer.json_files import MAX_ROW_LENGTH, read_rows
from cqnode.node.transfer.rejects import Rejects
from cqnode.node.transfer.rows import parse_row
from cqnode.schema.errors import Invalid
from support.commands import cqnode
from support.lessons import lesson, write_lines

UNITS = [
    lesson("Café ], {not} [json\u2028", detail='Quotes " and\nlines'),
    lesson("日本語"),
    lesson("# Last"),
]
LINES = [json.dumps(unit, ensure_ascii=False) for unit in UNITS]
JSONL = "\n".join(LINES) + "\n"
ARRAY = json.dumps(UNITS, indent=2, ensure_ascii=False)

SAVED = {
    "byte-order mark": JSONL.encode("utf-8-sig"),
    "CRLF": JSONL.replace("\n", "\r\n").encode(),
    "CR": JSONL.replace("\n", "\r").encode(),
    "blank lines, no last line end": "\n  \n".join(["", *LINES]).encode(),
    "files joined": b"".join(f"{line}\n".encode("utf-8-sig") for line in LINES),
    "commas between lines": ",\n".join(LINES).encode(),
    "comments": f"# mine\n{LINES[0]}\n// later\n{LINES[1]}\n{LINES[2]}".encode(),
    "array": ARRAY.encode(),
    "array on one line": json.dumps(UNITS).encode(),
    "array from PowerShell": ARRAY.replace("\n", "\r\n").encode("utf-16"),
    "array with a last comma": f"[{','.join(LINES)},]".encode(),
    "array in a fence": f"```json\n{ARRAY}\n```\n".encode(),
    "arrays appended": f"{json.dumps(UNITS[:1])}\n[]\n{json.dumps(UNITS[1:])}".encode(),
    "objects from jq": "\n".join(json.dumps(unit, indent=2) for unit in UNITS).encode(),
    "answer to a query": json.dumps({"data": UNITS}).encode(),
}


def rows_of(data):
    return list(read_rows(io.BufferedReader(io.BytesIO(data))))


@pytest.mark.parametrize("form", SAVED)
def test_each_form_gives_the_same_units(form):
    assert [(row.document, row.fault) for row in rows_of(SAVED[form])] == [(unit, "") for unit in UNITS]


@pytest.mark.parametrize("write", [json.dumps, lambda units: "\n".join(map(json.dumps, units))])
def test_a_large_file_is_read_as_it_is_needed(write):
    units = [lesson(detail="x" * (7000 + number)) for number in range(1000)]
    source = io.BytesIO(write(units).encode())
    rows = read_rows(io.BufferedReader(source))

    first = next(rows)
    assert source.tell() < 3 * MAX_ROW_LENGTH < len(source.getvalue()) / 2
    assert [row.document for row in (first, *rows)] == units


@pytest.mark.parametrize(
    ("data", "place", "cause"),
    [
        (f"[\n{LINES[0]},\n5,\n{LINES[1]}]", "item 2, line 3", "not a JSON object"),
        (f"[\n{LINES[0]},\n{LINES[1]}\n", "item 3, line 4", "may be cut off"),
        (
            f'[{LINES[0]},\n{LINES[1]},\n{{\n"a" 1}}]',
            "item 3, line 3",
            "':' delimiter at line 4. The rest was",
        ),
        (f"[{LINES[0]},{LINES[1]},{'[' * 100_000}", "item 3, line 1", "nested too deeply"),
        (f'[{LINES[0]},{LINES[1]},{{"a":"{"x" * 5_000_000}"}}]', "item 3, line 1", "longer than"),
        (f"{LINES[0]}\n{LINES[1]}\n".encode() + b'{"a": "caf\xe9"}', "line 3", "Save the file as UTF-8"),
    ],
    ids=lambda value: value[:16],
)
def test_a_fault_is_placed_and_what_can_be_read_is_kept(data, place, cause):
    rows = rows_of(data if isinstance(data, bytes) else data.encode())
    [faulty] = [row for row in rows if row.fault]
    assert faulty.place == place and cause in faulty.fault
    assert [row.document for row in rows if not row.fault] == UNITS[:2]


_NAMES = st.sampled_from(
    [*Entry.model_fields, "domain", "knowledge_unit", "reason", "status", "_text", "_target_confidence"]
)
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_NAMES, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=200)
@given(st.dictionaries(_NAMES, _VALUES, max_size=3))
def test_any_row_gives_an_entry_or_a_cause(fields):
    entry = parse_row("line 1", json.dumps(UNITS[0] | fields)).entry()
    assert isinstance(entry, Entry) or (isinstance(entry, Invalid) and str(entry))


@pytest.mark.parametrize("content", [b"summary,detail\n" + b"a,b\n" * 100, b"PK\3\4\x14\0\xff\n[\x90\n\xfe"])
async def test_a_file_of_another_kind_is_refused_as_a_whole(run, content):
    Path("units").write_bytes(content)
    [error] = (await run("home", "import", "units", code=1)).err.splitlines()
    assert error.startswith("Error: That is not JSON Lines") and not Path("units.rejects.jsonl").exists()


async def test_a_bundle_that_was_edited_is_named_as_one(run):
    Path("units.jsonl").write_text(LINES[0])
    await run("home", "import", "units.jsonl", "--publish")
    Path("bundle").write_text("# For Globex\n" + (await run("home", "export", "--bundle")).out)
    result = await run("other", "import", "bundle", code=1)
    assert all(f"line {number}: it is part of a bundle" in result.err for number in (2, 3))


async def test_standard_input(tmp_path, exported):
    await cqnode(tmp_path / "home", "import", "-", "--approve", stdin=SAVED["array from PowerShell"])
    assert [unit["insight"] for unit in await exported("home")] == [unit["insight"] for unit in UNITS]


async def test_a_seed_file_brings_its_confidences(run, exported):
    seeds = [
        lesson(_comment="A heading", _target_confidence=0.8, created_by="seed"),
        lesson(_target_confidence="0.2", _flag_reason="incorrect"),
        lesson(_target_confidence="high"),
    ]
    Path("seed.json").write_text(json.dumps(seeds, indent=2))
    assert "evidence.confidence" in (await run("home", "import", "seed.json", "--approve", code=1)).err

    trusted, doubted = await exported("home")
    assert (trusted["evidence"]["confidence"], trusted["evidence"]["confirmations"]) == (0.8, 4)
    assert (trusted["flags"], doubted["evidence"]["confidence"]) == ([], 0.2)
    assert [flag["reason"] for flag in doubted["flags"]] == ["incorrect"] * 2


async def test_rejects_are_fixed_in_place_and_imported(run, exported):
    broken = json.dumps(lesson("Broken")).replace('"domains":', '"domains"=')
    Path("notes.jsonl").write_text(f"{json.dumps(lesson('x' * 501))}\n{LINES[1]}\n{broken}\n")

    result = await run("home", "import", "notes.jsonl", "--approve", code=1)
    rejects = Path("notes.rejects.jsonl")
    assert "run: cqnode import notes.rejects.jsonl --approve" in result.err
    assert rejects.stat().st_mode & 0o777 == 0o600
    assert [json.loads(line)["_place"] for line in rejects.read_text().splitlines()] == ["line 1", "line 3"]

    fixed = rejects.read_text().replace("x" * 501, "Short").replace('"=', '":')
    rejects.write_text(fixed)
    await run("home", "import", "notes.jsonl", code=1)
    assert rejects.read_text() == fixed and Path("notes.2.rejects.jsonl").exists()

    await run("home", "import", rejects, "--approve")
    assert [unit["insight"]["summary"] for unit in await exported("home")] == ["日本語", "Short", "Broken"]


def test_a_reject_keeps_bytes_that_are_not_utf8():
    [row] = rows_of(b'{"a": "caf\xe9"}')
    with Rejects(Path("rejects.jsonl")) as rejects:
        rejects.add(row, row.fault)
    kept = json.loads(Path("rejects.jsonl").read_text())["_text"]
    assert kept.encode(errors="surrogateescape") == b'{"a": "caf\xe9"}'


async def test_rejects_never_replace_the_source_or_stop_the_import(run):
    file = write_lines(Path("units.jsonl"), [lesson(" "), lesson()])
    assert "being imported" in (await run("home", "import", file, "--rejects", file, code=1)).err

    result = await run("home", "import", file, "--rejects", "missing/rejects.jsonl", code=1)
    assert "Cannot write missing/rejects.jsonl" in result.err and "1 imported" in result.out


async def test_shorten_cuts_what_is_over_the_limits(run, exported):
    file = write_lines(Path("units.jsonl"), [lesson(), lesson("é" * 600, [f"t{n}" for n in range(20)])])
    [warning] = (await run("home", "import", file, "--approve", "--shorten")).err.splitlines()

    _, cut = await exported("home")
    assert warning == f"warning: line 2: {cut['id']}: Shortened to cq's limits"
    assert (cut["insight"]["summary"], len(cut["domains"])) == ("é" * 499 + "…", 16)
