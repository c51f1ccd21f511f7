"""`review`."""

import textwrap
from typing import Any

import click

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.cli.output import format_option, note, report, table
from cqnode.node.cli.running import accept_warnings_option, for_each, on_node, unit_ids_argument
from cqnode.node.guardrails.hidden import reveal
from cqnode.node.knowledge import browsing, repairing, reviewing
from cqnode.node.knowledge.browsing import Dossier, UnitFilter
from cqnode.node.knowledge.reviewing import Approving, Publishing, Rejecting
from cqnode.node.node import Node


@click.group()
def review() -> None:
    """Decide what agents have proposed, and mend what they have flagged."""


@review.command("list")
@click.option(
    "--status",
    type=click.Choice(["pending", "approved", "rejected", "all"]),
    help="Default: pending or, with --only, all.",
)
@click.option("--only", type=click.Choice(["flagged", "stale", "superseded", "contested"]))
@click.option("--text", default="", help="Only units that hold these words.")
@click.option("--domain", help="Only units with this tag.")
@click.option("--tier", type=click.Choice(["private", "public"]))
@click.option("--author", help="Only this account's pending units.")
@click.option("--limit", default=100, show_default=True, help=f"At most {browsing.MAX_PAGE}.")
@click.option("--offset", default=0)
@format_option
@on_node
async def list_units(node: Node, status: str | None, **filters: Any) -> None:
    """List the queue, oldest first, or other units, newest first."""
    status = status or ("all" if filters["only"] else "pending")
    wanted = UnitFilter.model_validate(filters | {"status": None if status == "all" else status})
    page = await browsing.list_units(node, OPERATOR, wanted, oldest_first=status == "pending")
    rows = [
        (
            unit["id"],
            item["status"],
            unit["tier"],
            unit.get("created_by"),
            reveal(unit["insight"]["summary"])[:80],
        )
        for item in page["items"]
        if (unit := item["knowledge_unit"])
    ]
    report(
        page["items"],
        table(["ID", "STATUS", "TIER", "AUTHOR", "SUMMARY"], rows) if rows else "No such units.",
    )
    if page["total"] > len(rows):
        note(f"{len(rows)} of {page['total']}. See more with --offset")


def _described(dossier: Dossier) -> str:
    unit = dossier["knowledge_unit"]
    context, evidence = unit["context"], unit["evidence"]
    facts = [
        (
            "Status",
            f"{dossier['status']}, {unit['tier']}" + ", nominated for publishing" * dossier["nominated"],
        ),
        ("Origin", dossier["origin"]),
        ("Author", unit.get("created_by")),
        ("Decided by", dossier.get("reviewed_by")),
        ("Reason", dossier["reason"]),
        ("Domains", ", ".join(unit["domains"])),
        (
            "Context",
            ", ".join(filter(None, [*context["languages"], *context["frameworks"], context["pattern"]])),
        ),
        ("Confidence", f"{evidence['confidence']:.0%}, {evidence['confirmations']} confirmation(s)"),
        ("Superseded by", unit.get("superseded_by")),
        *(
            ("Flag", f"{flag['reason']} at {flag['timestamp']} {flag.get('detail', '')}")
            for flag in dossier["flags"]
        ),
        *(("Similar", f"{one['id']} {one['insight']['summary']}") for one in dossier["similar"]),
        *(("Also pending", f"{one['id']} {one['insight']['summary']}") for one in dossier["similar_pending"]),
        *(("Warning", f"{one['kind']} in {one['field']}: {one['excerpt']}") for one in dossier["warnings"]),
    ]
    lines = [unit["id"], *(f"{label}: {' '.join(value.split())}" for label, value in facts if value)]
    texts = [f"{part.title()}:\n{textwrap.indent(str(text), '  ')}" for part, text in unit["insight"].items()]
    return reveal("\n\n".join(["\n".join(lines), *texts]))


@review.command()
@click.argument("unit_id", metavar="ID")
@format_option
@on_node
async def show(node: Node, unit_id: str) -> None:
    """Show a unit in full, with its warnings and flags."""
    dossier = await browsing.get_dossier(node, OPERATOR, unit_id)
    report(dossier, _described(dossier))


@review.command()
@unit_ids_argument
@click.option("--publish", is_flag=True, help="Also make them public.")
@accept_warnings_option
@format_option
@on_node
async def approve(node: Node, unit_ids: list[str], publish: bool, accept_warnings: bool) -> None:
    """Approve pending units, for this organisation."""
    how = Approving(publish=publish, accept_warnings=accept_warnings)
    await for_each(unit_ids, "Approved", lambda unit_id: reviewing.approve(node, OPERATOR, unit_id, how))


@review.command()
@click.argument("unit_ids", metavar="[ID]...", nargs=-1)
@click.option("--author", help="Reject all of this account's pending units.")
@click.option("--reason", default="", help="Shown to the author.")
@format_option
@on_node
async def reject(node: Node, unit_ids: list[str], author: str | None, reason: str) -> None:
    """Reject pending units."""
    if not unit_ids and not author:
        raise click.UsageError("Name the units, or an account with --author.")
    how = Rejecting(reason=reason)
    ids = [*unit_ids, *(await browsing.pending_from(node, OPERATOR, author) if author else ())]
    await for_each(ids, "Rejected", lambda unit_id: reviewing.reject(node, OPERATOR, unit_id, how))


@review.command()
@click.argument("unit_id", metavar="ID")
@click.option("--summary")
@click.option("--detail")
@click.option("--action")
@click.option(
    "--domain", "domains", multiple=True, help="Repeat it for each. Together they replace the tags."
)
@click.option("--language", "languages", multiple=True)
@click.option("--framework", "frameworks", multiple=True)
@click.option("--pattern")
@accept_warnings_option
@format_option
@on_node
async def edit(node: Node, unit_id: str, accept_warnings: bool, **options: Any) -> None:
    """Change a pending unit, or replace an approved one with an edited successor."""

    def given(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in names if options[name] not in (None, ())}

    changes = given("domains") | {
        "insight": given("summary", "detail", "action"),
        "context": given("languages", "frameworks", "pattern"),
    }
    result = await repairing.edit(
        node, OPERATOR, unit_id, changes, Publishing(accept_warnings=accept_warnings)
    )
    words = f"Edited {result}" if result == unit_id else f"Superseded {unit_id} by {result}"
    report(await browsing.get_item(node, OPERATOR, result), words)


@review.command()
@unit_ids_argument
@format_option
@on_node
async def clear(node: Node, unit_ids: list[str]) -> None:
    """Set aside the flags that units have now."""
    await for_each(unit_ids, "Cleared", lambda unit_id: repairing.clear_flags(node, OPERATOR, unit_id))
