"""`peer`."""

import sys
from pathlib import Path
from typing import Any

import click

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.cli.output import format_option, labelled, note, report, table
from cqnode.node.cli.running import on_node, root_option
from cqnode.node.federation import pairing, peers, rulings
from cqnode.node.federation.pairing import Inviting, Joining
from cqnode.node.federation.peers import PeerReport
from cqnode.node.federation.rulings import Partner, Stance
from cqnode.node.node import Node
from cqnode.sync.pairing import Invite

_STANDINGS = click.Choice(["trust", "review", "distrust"], case_sensitive=False)


@click.group()
def peer() -> None:
    """Pair with other nodes, and decide whose knowledge counts."""


@peer.command()
@click.option(
    "--same-org", is_flag=True, help="Invite another node of this organisation. It gets private units."
)
@click.option("--url", help="Where the joiner reaches this node. Default: where it last served.")
@click.option("--ttl", default="1d", show_default=True, help="How long the invite stays open.")
@root_option
@format_option
@on_node
async def invite(node: Node, root: Path | None, **options: Any) -> None:
    """Print an invite, good for one use. Send it to the other admin as you would a password."""
    made = await pairing.invite(node, OPERATOR, Inviting.model_validate(options), root)
    report({"invite": str(made)}, str(made))
    note(f"They run `cqnode peer join INVITE`. {pairing.sharing(made.same_org, 'whoever joins')}")


@peer.command()
@click.argument("text", metavar="INVITE")
@click.option("--url", help="Where the inviter reaches this node. Default: where it last served.")
@click.option("--pull-only", is_flag=True, help="Pull from the inviter, and give it no access to this node.")
@format_option
@on_node
async def join(node: Node, text: str, **options: Any) -> None:
    """Pair with the node that made an invite. With - for INVITE, read it from standard input."""
    given = Invite.parse(sys.stdin.read() if text == "-" else text)
    if given.same_org and sys.stdin.isatty():
        asked = f"This node will become part of {given.org}, and share private units with it. Go on?"
        click.confirm(asked, abort=True, err=True)
    joined = await pairing.join(node, OPERATOR, given, Joining.model_validate(options))
    report(joined, f"Paired with {joined['peer']} ({joined['organisation_id']}).\n{joined['sharing']}")


def _standing(one: Partner) -> str:
    if not one["domains"]:
        return one["trust"]
    return f"{one['trust']} for {', '.join(one['domains'])}; otherwise {one['otherwise']}"


def _described(one: PeerReport) -> str:
    refused = f"{one['records_refused']} record(s), the last: {one['last_refusal']}"
    contact = one["last_contact_at"] or "never"
    return labelled(
        {
            "Peer": f"{one['name']} ({one['id']})",
            "Organisation": f"{one['organisation']} ({one['organisation_id']})",
            "Standing": "one of our own nodes" if one["same_org"] else _standing(one),
            "Address": one["url"],
            "Held": f"{one['units']} unit(s) of its organisation; it sent {one['records_received']} records",
            "Last contact": contact if one["we_pull"] else "we do not pull from it",
            "Last pulled us": one["last_pulled_us_at"] or "never",
            "Refused": refused if one["records_refused"] else None,
            "Last error": one["last_error"],
        }
    )


@peer.command("list")
@format_option
@on_node
async def list_peers(node: Node) -> None:
    """Show each peer's last contact, what we hold from it, and its last error."""
    reports = await peers.list_peers(node, OPERATOR)
    report(reports, "\n\n".join(map(_described, reports)) or "No peers. Start with `cqnode peer invite`.")


@peer.command()
@click.argument("reference", metavar="PEER")
@click.option("--keep", is_flag=True, help="Go on trusting its organisation, and serving its units.")
@root_option
@on_node
async def remove(node: Node, reference: str, keep: bool, root: Path | None) -> None:
    """Part with a peer, named by its name, id or URL. One of our own nodes has its keys revoked."""
    note(await peers.remove_peer(node, OPERATOR, reference, keep, root))


@peer.command()
@click.argument("reference", metavar="[ORGANISATION]", required=False)
@click.argument("verdict", type=_STANDINGS, default="trust")
@click.option("--domain", "domains", multiple=True, help="Only for units with this tag. Repeatable.")
@click.option("--otherwise", type=_STANDINGS, help="For its other units. Default: distrust.")
@format_option
@on_node
async def trust(
    node: Node, reference: str | None, verdict: str, domains: list[str], otherwise: str | None
) -> None:
    """Serve an organisation's units, hold them for review, or drop them. With no name, list our rulings.

    An organisation that is not a peer is named by its id. Its units then come through any peer that has them.

    \b
    Examples:
      cqnode peer trust globex review
      cqnode peer trust did:key:z6Mk... trust --domain postgresql --otherwise review
    """
    if reference is None:
        partners = await rulings.list_partners(node, OPERATOR)
        rows = [
            (one["organisation"], one["organisation_id"], one["units"], _standing(one)) for one in partners
        ]
        report(partners, table(["ORGANISATION", "ID", "UNITS", "STANDING"], rows) if rows else "No rulings.")
    else:
        given = {"verdict": verdict, "domains": domains or None, "otherwise": otherwise}
        ruled = await rulings.set_trust(node, OPERATOR, reference, Stance.model_validate(given))
        report(ruled, f"{ruled['organisation']}: {_standing(ruled)}")
