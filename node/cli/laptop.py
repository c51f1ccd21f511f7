"""`connect`, `disconnect`, `sync`, `drain`, `share` and `forget`."""

import sys
from collections.abc import Awaitable, Callable

import click

from cqnode.node.cli.client import heeded, on_client
from cqnode.node.cli.output import format_option, note, progress, report, table, warn
from cqnode.node.cli.running import for_each, unit_ids_argument
from cqnode.node.client import AsyncClient, Report
from cqnode.node.client.session import Progress
from cqnode.node.laptop.connection import Target
from cqnode.schema.errors import Invalid, RemoteError


async def _with_progress(label: str, work: Callable[[Progress], Awaitable[Report]]) -> Report:
    shown = 0
    with progress(label, None) as advance:

        def show(so_far: Report) -> None:
            nonlocal shown
            done = so_far.pushed + so_far.votes + len(so_far.failures) + so_far.pulled
            advance(done - shown)
            shown = done

        return await work(show)


def _sent(done: Report) -> list[str]:
    lines = [f"Pushed {done.pushed} unit(s) to remote."]
    lines += [f"Sent {done.votes} vote(s)."] if done.votes else []
    return lines + [
        f"{count} proposal(s) were {state}." for state, count in done.verdicts.items() if state != "queued"
    ]


async def _sync(client: AsyncClient, lines: list[str], result: dict[str, object]) -> None:
    done = await _with_progress("Syncing", client.sync)
    for warning in done.warnings:
        warn(warning)
    if done.error:
        raise RemoteError(f"{done.error}. Nothing is lost: run `cqnode sync` to go on")
    pulled = [f"Pulled {done.pulled} record(s)."] if done.has_replica else []
    counts = {"pushed": done.pushed, "votes": done.votes, "pulled": done.pulled, "verdicts": done.verdicts}
    report(
        result | counts | ({"warnings": done.warnings} if done.warnings else {}),
        "\n".join(lines + _sent(done) + pulled),
    )


@click.command()
@click.argument("url")
@click.option(
    "--pin", help="The node's TLS key, if it made its own certificate. Its `cqnode doctor` shows it."
)
@format_option
@on_client
async def connect(client: AsyncClient, url: str, pin: str | None) -> None:
    """Join a node, and copy its lessons for offline use.

    The key comes from CQ_API_KEY, or is asked for. It is saved in the home folder, with the address.

    \b
    Example:
      cqnode connect https://cq.example.com
    """
    url, key = Target.of(url, pin=pin).url, client.session.choice.key
    if not key and sys.stdin.isatty():
        key = click.prompt("API key", hide_input=True, err=True)
    if not key:
        raise Invalid(
            "Connecting needs an API key. Set CQ_API_KEY, or run this in a terminal to be asked for it"
        )
    asked = client.session.choice.addr
    connection = await client.connect(url, key, pin)
    if asked and asked.rstrip("/") != url:
        warn(f"CQ_ADDR is set to {asked}, and wins over this connection until you unset it.")
    if "account" in connection:
        line = f"Connected to {connection['organisation']} at {url}, as {connection['account']}."
    else:
        line = (
            f"Connected to {url}. It is not a cqnode, so there is no replica, and queries need the network."
        )
    await _sync(client, [line], dict(connection))
    if kept := await client.local_units():
        note(f"{len(kept)} local unit(s) stay on this machine. `cqnode share --list` shows them.")


@click.command(epilog="Example: cqnode disconnect")
@on_client
async def disconnect(client: AsyncClient) -> None:
    """Forget the node's key and erase the replica. Local units and the outbox stay."""
    note("Disconnected." if await client.disconnect() else "This home was not connected.")


@click.command(epilog="Example: cqnode sync --format json")
@format_option
@on_client
async def sync(client: AsyncClient) -> None:
    """Send the outbox, hear verdicts, and update the replica."""
    await _sync(client, [], {})


@click.command(epilog="Example: cqnode drain --dry-run")
@click.option("--dry-run", is_flag=True, help="Count what would be sent.")
@format_option
@on_client
async def drain(client: AsyncClient, dry_run: bool) -> None:
    """Send the outbox. Local units are not in it until you share them."""
    if dry_run:
        await client.session.required_line()
        pending = sum((one["kind"], one["state"]) == ("propose", "queued") for one in await client.outbox())
        report({"dry_run": True, "pending": pending}, f"Would push {pending} unit(s) to remote.")
        return
    done = await _with_progress("Sending", client.drain)
    warnings = [*([done.error] if done.error else []), *done.warnings]
    extras = {"votes": done.votes, "warnings": warnings}
    result = {"pushed": done.pushed} | {name: value for name, value in extras.items() if value}
    report(result, "\n".join([*_sent(done), *(f"  warning: {warning}" for warning in warnings)]))


@click.command(epilog="Example: cqnode share ku_4f1c2e9ab7d04c35a1e8f60b92d37c58")
@click.argument("unit_ids", metavar="[ID]...", nargs=-1)
@click.option("--list", "only_list", is_flag=True, help="List the local units, and send nothing.")
@format_option
@on_client
async def share(client: AsyncClient, unit_ids: list[str], only_list: bool) -> None:
    """Propose local units to the node."""
    if only_list == bool(unit_ids):
        raise click.UsageError("Give either the ids of local units, or --list to see them.")
    if only_list:
        units = await client.local_units()
        rows = [(unit["id"], unit["insight"]["summary"]) for unit in units]
        report(units, table(["ID", "SUMMARY"], rows) if rows else "There are no local units.")
        return
    shared = heeded(await client.share(*unit_ids))
    report(
        [one.unit for one in shared], "\n".join(f"Shared {one.unit['id']} ({one.state})" for one in shared)
    )
    if any(one.state == "parked" for one in shared):
        raise click.exceptions.Exit(1)


@click.command(epilog="Example: cqnode forget ku_4f1c2e9ab7d04c35a1e8f60b92d37c58")
@unit_ids_argument
@format_option
@on_client
async def forget(client: AsyncClient, unit_ids: list[str]) -> None:
    """Erase local units for good."""

    async def erase(unit_id: str) -> str:
        await client.forget(unit_id)
        return unit_id

    await for_each(unit_ids, "Forgot", erase)
