"""`publish`, `retract`, `supersede`, `block` and `provenance`."""

import click

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.cli.output import format_option, labelled, report, table
from cqnode.node.cli.running import accept_warnings_option, for_each, on_node, unit_ids_argument
from cqnode.node.knowledge import repairing, reviewing
from cqnode.node.knowledge.provenance import provenance as trace
from cqnode.node.knowledge.reviewing import Publishing
from cqnode.node.node import Node


@click.command()
@unit_ids_argument
@accept_warnings_option
@format_option
@on_node
async def publish(node: Node, unit_ids: list[str], accept_warnings: bool) -> None:
    """Make approved units public, for partners and anonymous callers."""
    how = Publishing(accept_warnings=accept_warnings)
    await for_each(unit_ids, "Published", lambda unit_id: reviewing.publish(node, OPERATOR, unit_id, how))


@click.command()
@unit_ids_argument
@format_option
@on_node
async def retract(node: Node, unit_ids: list[str]) -> None:
    """Withdraw units for good. Every node and laptop that syncs erases their text."""
    await for_each(unit_ids, "Retracted", lambda unit_id: reviewing.retract(node, OPERATOR, unit_id))


@click.command()
@click.argument("unit_id", metavar="ID")
@click.argument("successor_id", metavar="SUCCESSOR")
@format_option
@on_node
async def supersede(node: Node, unit_id: str, successor_id: str) -> None:
    """Replace one of our units with another approved unit."""
    decision = await repairing.supersede(node, OPERATOR, unit_id, successor_id)
    report(decision, f"Superseded {unit_id} by {successor_id}")


@click.command()
@unit_ids_argument
@click.option("--undo", is_flag=True, help="Serve them again.")
@format_option
@on_node
async def block(node: Node, unit_ids: list[str], undo: bool) -> None:
    """Hide partners' units from this organisation."""
    done = "Unblocked" if undo else "Blocked"
    await for_each(unit_ids, done, lambda unit_id: reviewing.block(node, OPERATOR, unit_id, undo))


@click.command()
@click.argument("unit_id", metavar="ID")
@format_option
@on_node
async def provenance(node: Node, unit_id: str) -> None:
    """Show why a unit is here, and verify its signatures again."""
    found = await trace(node, OPERATOR, unit_id)
    facts = {
        "Unit": f"{unit_id} ({found['tier']})",
        "Origin": f"{found['origin']} ({found['origin_id']})",
        "Signed": f"{found['signed_at']} by {found['key']}",
        "Signatures": "verified" if found["verified"] else "DO NOT VERIFY: the database was altered",
        "Came through": f"{found['via']} at {found['received_at']}"
        if "via" in found
        else "signed on this node",
        "Proposed by": found.get("created_by"),
        "Decided by": found.get("reviewed_by"),
        "Also claimed by": ", ".join(found.get("other_claims", ())),
    }
    rows = [
        (one["organisation"], one["confirmations"], one["flags"], one["latest_at"]) for one in found["votes"]
    ]
    votes = table(["VOTES OF", "CONFIRMATIONS", "FLAGS", "LATEST"], rows) if rows else "No votes."
    report(found, f"{labelled(facts)}\n\n{votes}")
    if not found["verified"]:
        raise click.exceptions.Exit(1)
