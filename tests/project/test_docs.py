"""The manual cannot fall behind the commands, settings and routes."""

import re
import shlex
from pathlib import Path

import click
import pytest

from cqnode.node.api.app import API_ROUTES
from cqnode.node.cli.main import cli
from cqnode.node.settings import setting_names

ROOT = Path(__file__).parents[2]
PAGES = {page: page.read_text(encoding="utf-8") for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
MANUAL = "\n".join(PAGES.values())


def commands(group=cli, path=()):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


def test_every_command_is_documented():
    names = [" ".join(path) for path, command in commands() if not command.hidden]
    assert len(names) > 50
    assert [name for name in names if not re.search(rf"(`|cqnode ){name}\b", MANUAL)] == []


def test_every_documented_command_line_uses_real_commands_and_options():
    known = dict(commands())
    lines = re.findall(r"(?:^|`|\$\()cqnode ([a-z][^`\n)|#>]*)", MANUAL, re.MULTILINE)
    in_code = [line for line in lines if f"`cqnode {line}" in MANUAL or tuple(line.split()[:1]) in known]
    assert len(in_code) > 50
    for line in in_code:
        words = shlex.split(line.removesuffix("\\"))
        path = next((tuple(words[:depth]) for depth in (3, 2, 1) if tuple(words[:depth]) in known), None)
        assert path, line
        options = {"--help", *(name for option in known[path].params for name in option.opts)}
        assert {word.strip("[]") for word in words if word.lstrip("[").startswith("--")} <= options, line


def test_every_setting_is_documented_and_no_other():
    rows = re.findall(r"^\| (`.*?) \|", PAGES[ROOT / "docs/settings.md"], re.MULTILINE)
    assert sorted(re.findall(r"`(.*?)`", " ".join(rows))) == sorted(setting_names())


def test_every_route_is_documented_and_no_other():
    documented = set(re.findall(r"`((?:GET|POST) /\S*?)`", PAGES[ROOT / "docs/api.md"]))
    served = {f"{route.method} {route.path}" for route in API_ROUTES}
    assert documented == served | {"GET /.well-known/cq-node.json"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", PAGES[page])
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_leads_to_every_page():
    readme = PAGES[ROOT / "README.md"]
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
