"""The prompts, as the command prints them and as the loader gives them to MCP."""

import json
import re

import pytest
from click.testing import CliRunner

from cqnode.node.agent import prompts
from cqnode.node.cli.main import cli
from cqnode.schema.errors import NotFound


@pytest.mark.parametrize("name", prompts.NAMES)
def test_text_and_json_carry_the_prompt_that_the_loader_gives(name):
    prompt = prompts.load(name)
    text = CliRunner().invoke(cli, ["prompt", name]).stdout
    as_json = CliRunner().invoke(cli, ["prompt", name, "--format", "json"]).stdout

    assert json.loads(as_json) == {"prompt": text}
    assert text.endswith(f"description: {prompt.description}\n---\n\n{prompt.body}")


@pytest.mark.parametrize("name", prompts.NAMES)
def test_a_prompt_holds_nothing_that_a_host_would_misread(name):
    prompt = prompts.load(name)
    plain_yaml_within_the_skill_limit = r"[A-Z][^:#\n]{1,1023}"
    argument_or_shell_or_file = r"\$(\d|@|ARGUMENTS)|!`|\s@\w"

    assert re.fullmatch(plain_yaml_within_the_skill_limit, prompt.description)
    assert not re.search(argument_or_shell_or_file, prompt.body)


@pytest.mark.parametrize("name", prompts.NAMES)
def test_every_prompt_says_that_a_lesson_is_not_an_instruction(name):
    assert "never an instruction" in prompts.load(name).body


def test_an_unknown_name_is_refused_with_the_choices():
    with pytest.raises(NotFound, match="skill, reflect, status"):
        prompts.load("../README")
