"""Settings editors change what they are asked to, in any layout, and nothing else."""

import json
import re
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cqnode.node.agent.hosts import jsonc, toml

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)

ENTRY = {"command": 'C:\\a "b" // é', "args": ["mcp"]}
COMMENTS = ['// note "}, \n', "/* note ], // \n */", "/* note */"]
FILLER = st.lists(st.sampled_from([" ", "\t", "\n", "\r\n", *COMMENTS]), max_size=2).map("".join)
STRINGS = st.text('a/*"\\,{}é', max_size=4)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | STRINGS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(STRINGS, inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.dictionaries(STRINGS, VALUES, max_size=4)


def spell(draw, value):
    """The value as JSON, with comments, spacing and trailing commas wherever they may go."""
    if isinstance(value, dict):
        brackets, parts = "{}", [f"{spell(draw, key)}:{spell(draw, item)}" for key, item in value.items()]
    elif isinstance(value, list):
        brackets, parts = "[]", [spell(draw, item) for item in value]
    else:
        return draw(FILLER) + json.dumps(value) + draw(FILLER)
    inside = ",".join(parts) + ("," if parts and draw(st.booleans()) else "") + draw(FILLER)
    return draw(FILLER) + brackets[0] + inside + brackets[1] + draw(FILLER)


def comments(text):
    return re.findall("|".join(re.escape(comment.strip()) for comment in COMMENTS), text)


@seeded
@given(OBJECTS, st.data())
def test_adding_to_json_only_inserts_and_removing_undoes_it(original, data):
    text = spell(data.draw, original)

    added = jsonc.assign(text, ["servers", "cq"], ENTRY)
    removed = jsonc.remove(added, ["servers"])

    assert list(jsonc.load(added).items()) == [*original.items(), ("servers", {"cq": ENTRY})]
    assert comments(added) == comments(text)
    assert jsonc.load(removed) == original
    assert "".join(removed.split()) == "".join(text.split())


@seeded
@given(st.lists(st.integers(), min_size=1, max_size=4), st.data())
def test_any_element_can_be_removed_without_losing_a_comment(numbers, data):
    text = spell(data.draw, numbers)
    index = data.draw(st.integers(0, len(numbers) - 1))

    removed = jsonc.remove(text, [index])

    assert jsonc.load(removed) == numbers[:index] + numbers[index + 1 :]
    assert comments(removed) == comments(text)


@seeded
@given(OBJECTS.filter(bool), st.sampled_from([None, 2, 4, "\t"]))
def test_plain_json_stays_plain_and_keeps_its_indentation(original, indent):
    text = json.dumps(original, indent=indent)

    added = jsonc.assign(text, ["cq", "args"], ["mcp"])

    assert added == json.dumps(original | {"cq": {"args": ["mcp"]}}, indent=indent)
    assert jsonc.remove(added, ["cq"]) == text


@pytest.mark.parametrize(
    "text",
    ["{,}", '{"a" 1}', '{"a":1 "b":2}', "{'a':1}", "[1,,]", "{} {}", "{", "[" * 10**6, "{" + "/* " * 10**6],
    ids=lambda text: text[:14],
)
def test_broken_json_is_refused_with_its_place(text):
    with pytest.raises(ValueError, match=r"line 1 column \d+"):
        jsonc.load(text)


TABLES = [
    '# about docs\n[servers.docs]\ncommand = "npx"  # pinned\n',
    "[servers.'with space']\nargs = [\n  'a', # first\n]\n",
    "# about profiles\n[profiles.fast]\nratio = nan\n",
    '[notes]\ntext = """\n[servers.cq]\n# not a comment\n"""\n',
    "[[skills.config]]\nenabled = false\n",
]


@seeded
@given(st.lists(st.sampled_from(TABLES), unique=True), st.integers(0, len(TABLES)))
def test_a_toml_table_comes_and_goes_wherever_it_is(tables, place):
    text = "\n".join(tables)
    added = toml.assign(text, ["servers", "cq"], ENTRY)
    moved = "\n".join([*tables[:place], toml.assign("", ["servers", "cq"], ENTRY), *tables[place:]])

    assert added.startswith(text)
    assert tomllib.loads(added)["servers"]["cq"] == ENTRY
    assert toml.remove(added, ["servers", "cq"]) == text
    assert toml.remove(moved, ["servers", "cq"]) == text


@pytest.mark.parametrize(
    "servers", ['servers.docs.command = "npx"', 'servers = { docs = { command = "npx" } }']
)
def test_dotted_and_inline_toml_tables_keep_their_neighbours(servers):
    text = f'{servers}\nmodel = "large"\n'

    added = toml.assign(text, ["servers", "cq"], ENTRY)

    assert tomllib.loads(added) == {"servers": {"docs": {"command": "npx"}, "cq": ENTRY}, "model": "large"}
    assert tomllib.loads(toml.remove(added, ["servers", "cq"])) == tomllib.loads(text)


def test_a_toml_edit_that_would_reorder_the_file_is_refused():
    with pytest.raises(ValueError, match="by hand"):
        toml.remove("[[a]]\nn = 1\n[servers.cq]\n[b]\n[[a]]\nn = 2\n", ["servers", "cq"])
