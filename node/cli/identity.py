"""`identity`."""

from datetime import datetime
from pathlib import Path

import click

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.cli.output import format_option, labelled, note, report, table
from cqnode.node.cli.running import on_node, root_option
from cqnode.node.federation import keyring
from cqnode.node.node import Node
from cqnode.schema.errors import Invalid
from cqnode.schema.times import now_ms, to_ms


@click.group()
def identity() -> None:
    """The organisation's id and keys."""


@identity.command()
@format_option
@on_node
async def show(node: Node) -> None:
    """Show who this node is, and the keys that its organisation has certified."""
    who = await keyring.describe(node, OPERATOR)
    facts = {
        "Organisation": f"{who['organisation']} ({who['organisation_id']})",
        "Node": f"{who['node']} ({who['node_id']})",
        "Signs with": who["key"],
        "Address": who["url"],
        "TLS key pin": who["pin"],
        "Root key": "in the home folder" if who["root_key_is_here"] else "kept elsewhere",
    }
    rows = [
        (
            key["id"],
            "this node" if key["node"] == who["node_id"] else key["node_name"] or key["node"],
            key["certified_at"],
            "revoked" if key["revoked"] else "live",
        )
        for key in who["keys"]
    ]
    report(who, f"{labelled(facts)}\n\n{table(['KEY', 'OF', 'CERTIFIED', 'STATE'], rows)}")


@identity.command()
@click.argument("name")
@root_option
@on_node
async def rename(node: Node, name: str, root: Path | None) -> None:
    """Change the name by which partners know this organisation."""
    await keyring.rename_organisation(node, OPERATOR, name, root)
    note(f"The organisation is now called {name}")


@identity.command()
@root_option
@format_option
@on_node
async def rotate(node: Node, root: Path | None) -> None:
    """Give this node a new key, and destroy the old one. What that signed stays valid."""
    key = await keyring.rotate(node, OPERATOR, root)
    report({"key": key}, f"This node now signs with {key}")


def _time(text: str) -> int:
    try:
        return now_ms() if text.lower() == "now" else to_ms(datetime.fromisoformat(text))
    except ValueError:
        raise Invalid("--since takes `now`, or a time such as 2027-03-01T09:00Z") from None


@identity.command()
@click.argument("key")
@click.option(
    "--since", required=True, help="The earliest that it can have been stolen (ISO 8601, UTC), or now."
)
@root_option
@format_option
@on_node
async def revoke(node: Node, key: str, since: str, root: Path | None) -> None:
    """Void all that a stolen key signed, except what this node received before --since."""
    done = await keyring.revoke(node, OPERATOR, key, _time(since), root)
    lines = [f"Revoked {key}: {done['signed_again']} record(s) signed again, {done['voided']} voided."]
    if done["retractions"]:
        lines += [
            "It retracted these units, whose text is erased, so they stay retracted:",
            *done["retractions"],
        ]
    report(done, "\n".join(lines))
    note("If that node's home folder was copied, so were its feed tokens. Pairing it again replaces them.")


@identity.command("export-root")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--remove", is_flag=True, help="Then delete it from the home folder.")
@on_node
async def export_root(node: Node, file: Path, remove: bool) -> None:
    """Write the root key to a file, to be kept offline. Whoever has it is the organisation."""
    await keyring.export_root(node, OPERATOR, file, remove)
    where = "Commands that need it now take --root" if remove else "Add --remove to keep it only there"
    note(f"Wrote the root key to {file}. {where}")
