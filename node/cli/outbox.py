"""`outbox`."""

import textwrap

import click

from cqnode.node.cli.client import on_client
from cqnode.node.cli.output import format_option, report, table
from cqnode.node.client import AsyncClient, OutboxEntry

_SETTLED = ("approved", "sent")


def _about(entry: OutboxEntry) -> str:
    subject = entry.get("summary", entry["unit_id"])
    return textwrap.shorten(subject, 60, placeholder="...") if " " in subject else subject[:60]


def _why(entry: OutboxEntry) -> str:
    return f"for {entry['node']}" if entry["state"] == "held" else entry.get("reason", "")


@on_client
async def _list(client: AsyncClient, show_all: bool = False) -> None:
    entries = [entry for entry in await client.outbox() if show_all or entry["state"] not in _SETTLED]
    rows = [(one["id"], one["kind"], one["state"], _about(one), _why(one)) for one in entries]
    report(
        entries, table(["ID", "KIND", "STATE", "ABOUT", "REASON"], rows) if rows else "The outbox is empty."
    )


@click.group(invoke_without_command=True)
@format_option
def outbox() -> None:
    """List, retry or drop what is on its way to the node.

    \b
    Examples:
      cqnode outbox list
      cqnode outbox retry
      cqnode outbox drop ID
    """
    if click.get_current_context().invoked_subcommand is None:
        _list()


@outbox.command("list")
@click.option("--all", "show_all", is_flag=True, help="Include the approved proposals of the last 30 days.")
@format_option
def list_(show_all: bool) -> None:
    """Show what is queued, parked, held, awaiting review or rejected."""
    _list(show_all=show_all)


@outbox.command()
@click.argument("entry_ids", metavar="[ID]...", nargs=-1)
@format_option
@on_client
async def retry(client: AsyncClient, entry_ids: list[str]) -> None:
    """Queue parked entries again: those named, or all. `cqnode drain` sends them at once."""
    queued = await client.retry(*entry_ids)
    report(queued, "\n".join(f"Queued {entry_id}" for entry_id in queued) or "Nothing is parked.")


@outbox.command()
@click.argument("entry_ids", metavar="ID...", nargs=-1, required=True)
@format_option
@on_client
async def drop(client: AsyncClient, entry_ids: list[str]) -> None:
    """Give up on entries. An undecided proposal is kept as a local unit; a rejected one is erased."""
    await client.drop(*entry_ids)
    report(entry_ids, "\n".join(f"Dropped {entry_id}" for entry_id in entry_ids))
