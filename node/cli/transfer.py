"""`import` and `export`."""

import os
from collections import Counter
from typing import BinaryIO

import click
from pydantic_core import to_json

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.cli.output import format_option, note, progress, report, warn
from cqnode.node.cli.running import accept_warnings_option, on_node
from cqnode.node.node import Node
from cqnode.node.transfer.exporting import export_units
from cqnode.node.transfer.importing import Fate, Importing, import_entries
from cqnode.node.transfer.lines import read_entries
from cqnode.sync.state import Status


@click.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--approve", is_flag=True, help="Approve the units. Otherwise they wait in the review queue.")
@click.option("--publish", is_flag=True, help="Approve them and make them public.")
@accept_warnings_option
@format_option
@on_node
async def import_(node: Node, file: BinaryIO, **options: bool) -> None:
    """Import units from JSON Lines. A bad line is reported, and the rest go in."""
    fates: dict[str, int] = dict.fromkeys(Fate, 0)
    states: Counter[str] = Counter()
    size, position = os.fstat(file.fileno()).st_size if file.seekable() else None, 0
    with progress("Importing", size) as advance:
        async for outcomes in import_entries(node, OPERATOR, read_entries(file), Importing(**options)):
            for place, fate, unit, remark in outcomes:
                fates[fate] += 1
                if unit:
                    states[unit.tier if unit.status is Status.APPROVED else unit.status] += 1
                if remark:
                    warn(f"{place}: {unit.id}: {remark}") if unit else note(f"Error: {place}: {remark}")
            if size:
                advance(file.tell() - position)
                position = file.tell()
    summary = ", ".join(
        f"{n} {fate.replace('_', ' ')}" for fate, n in fates.items() if n or fate is Fate.IMPORTED
    )
    now = ", ".join(f"{count} {state}" for state, count in states.items())
    report({**fates, "units": states}, f"{summary}." + f" The file's units are now: {now}." * bool(now))
    if fates[Fate.FAILED]:
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("file", type=click.File("wb", atomic=True), default="-")
@click.option("--local", is_flag=True, help="Include this machine's local units.")
@on_node
async def export(node: Node, file: BinaryIO, local: bool) -> None:
    """Write this organisation's approved units as JSON Lines, to FILE or standard output."""
    count = 0
    with progress("Exporting", None):
        async for units in export_units(node, OPERATOR, local):
            file.writelines(to_json(unit) + b"\n" for unit in units)
            count += len(units)
    file.flush()
    note(f"Exported {count} unit(s)")
