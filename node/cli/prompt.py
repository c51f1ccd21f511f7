"""`cqnode prompt`."""

import click

from cqnode.node.agent import prompts
from cqnode.node.cli.output import format_option, report


@click.command(epilog="Example: cqnode prompt skill > SKILL.md")
@click.argument("name", type=click.Choice(prompts.NAMES))
@format_option
def prompt(name: str) -> None:
    """Print one of the prompts that teach an agent to use cq."""
    source = prompts.load(name).source
    report({"prompt": source}, source.removesuffix("\n"))
