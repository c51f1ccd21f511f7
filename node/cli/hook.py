"""`cqnode _hook`, which Cursor runs."""

import sys
from pathlib import Path

import click

from cqnode.node.agent.hook import EVENTS, handle
from cqnode.node.cli.output import say, warn


@click.command("_hook", hidden=True)
@click.option("--host", required=True, type=click.Choice(["cursor"]), expose_value=False)
@click.option("--mode", required=True, type=click.Choice(list(EVENTS)))
@click.option("--state-dir", required=True, type=Path)
def hook(mode: str, state_dir: Path) -> None:
    """Handle one of a host's events, given as JSON on stdin."""
    try:
        if reply := handle(mode, sys.stdin.buffer, state_dir):
            say(reply)
    except OSError as error:
        warn(str(error))  # Exit with 0, so that the host never interrupts its agent on our account.
