"""Running a command's operation on the home folder."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any

import click

from cqnode.node.cli.output import note, report
from cqnode.node.home import Home
from cqnode.node.node import Node
from cqnode.schema.errors import Conflict, CqnodeError

_DECISIONS_AT_ONCE = 250
_ONLY_ON_A_NODE = {"review", "publish", "retract", "supersede", "block", "user", "key", "peer"}

root_option = click.option(
    "--root",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The root key's file, if it is kept outside the home folder.",
)
unit_ids_argument = click.argument("unit_ids", metavar="ID...", nargs=-1, required=True)
accept_warnings_option = click.option(
    "--accept-warnings", is_flag=True, help="Publish even what the guardrails warn about."
)


def chosen_home() -> Home:
    return Home.locate(click.get_current_context().meta.get("home"))


def on_node(command: Callable[..., Coroutine[Any, Any, None]]) -> Callable[..., None]:
    """Give an async command the open home folder as its first argument."""

    async def run(**options: object) -> None:
        home, name = chosen_home(), click.get_current_context().find_root().invoked_subcommand
        if name in _ONLY_ON_A_NODE and home.connection.exists():
            raise Conflict(
                f"{home.path} is a laptop's home, and `cqnode {name}` works on a node's. "
                "Use the node's console, or name its home with --home"
            )
        async with Node.open(home) as node:
            await command(node, **options)

    return functools.wraps(command)(lambda **options: asyncio.run(run(**options)))


async def for_each(unit_ids: Sequence[str], done: str, act: Callable[[str], Awaitable[object]]) -> None:
    """Act on every unit. One that is refused does not stop the rest, but the exit status says so."""
    results = {}
    distinct = list(dict.fromkeys(unit_ids))
    for start in range(0, len(distinct), _DECISIONS_AT_ONCE):
        some = distinct[start : start + _DECISIONS_AT_ONCE]
        for unit_id, result in zip(
            some, await asyncio.gather(*map(act, some), return_exceptions=True), strict=True
        ):
            if isinstance(result, CqnodeError):
                note(f"Error: {unit_id}: {result}")
            elif isinstance(result, BaseException):
                raise result
            else:
                results[unit_id] = result
    report(list(results.values()), "\n".join(f"{done} {unit_id}" for unit_id in results))
    if len(results) < len(distinct):
        raise click.exceptions.Exit(1)
