"""Telling a unit's code from its prose, without losing any of it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cqnode.node.console.prose import Block, action_blocks, blocks, spans

WRAPPED = "This line was wrapped by an editor that keeps lines short,"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Run:\r\n```sh\r\nls\r\n\r\npwd\r\n```\r\nDone",
            [Block("Run:"), Block("ls\n\npwd", True, "sh"), Block("Done")],
        ),
        ("````\n```\ninner\n```\n````", [Block("```\ninner\n```", True)]),
        (
            "1. Run:\n   ```\n   if a:\n     b\n   ```\n   It is `done`",
            [Block("1. Run:"), Block("if a:\n  b", True), Block("It is `done`")],
        ),
        ("~~~\nnever closed", [Block("never closed", True)]),
        ("$ git gc\n\ndone", [Block("$ git gc\n\ndone", True)]),
        ("Like so:\n\n    make all", [Block("Like so:"), Block("    make all", True)]),
        (f"{WRAPPED}\nand goes on.\n- a point", [Block(f"{WRAPPED} and goes on.\n- a point")]),
    ],
)
def test_blocks(text, expected):
    assert list(blocks(text)) == expected


def test_an_action_that_repeats_the_details_code_is_code():
    assert action_blocks("set number", "Add:\n```\nset number\n```") == [Block("set number", True)]
    assert action_blocks("Set it", "Set it") == [Block("Set it")]


@given(
    st.lists(st.sampled_from(["```", "~~~", "`", "\n", " ", "$ ", "a", "[b]", "(https://c)", "<!--", ";"]))
)
def test_only_white_space_and_fences_are_left_out(pieces):
    def kept(text):
        return [character for character in text if character not in "`~ \n"]

    text = "".join(pieces)
    shown = "".join(block.label + "".join(part for _, part in spans(block.text)) for block in blocks(text))
    assert kept(shown) == kept(text)
