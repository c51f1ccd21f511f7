"""`discover`."""

import click

from cqnode.discovery import interfaces
from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.cli.output import format_option, note, report, table
from cqnode.node.cli.running import on_node
from cqnode.node.federation.nearby import BROWSE_SECONDS, list_nearby
from cqnode.node.node import Node


@click.command()
@click.option(
    "--interface", "names", multiple=True, help="Look only on this one, by name or address. Repeatable."
)
@click.option(
    "--timeout",
    type=click.FloatRange(0.1, 60),
    default=BROWSE_SECONDS,
    show_default=True,
    help="How many seconds to listen.",
)
@format_option
@on_node
async def discover(node: Node, names: list[str], timeout: float) -> None:
    """List the nodes that advertise themselves on the local network."""
    chosen = [interface for name in names for interface in interfaces.named(name)]
    found = await list_nearby(node, OPERATOR, chosen or interfaces.behind("0.0.0.0"), timeout)
    rows = [(one["name"], one["url"], one["organisation_id"], one["relation"]) for one in found]
    report(found, table(["NAME", "URL", "ORGANISATION", "RELATION"], rows) if rows else "No nodes nearby.")
    if any(one["relation"] == "not paired" for one in found):
        note("Anyone can advertise any name. To pair, ask that node's admin for `cqnode peer invite`.")
