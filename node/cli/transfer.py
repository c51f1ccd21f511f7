"""`import` and `export`."""

import gc
import shlex
import sys
from contextlib import nullcontext
from pathlib import Path

import click
from pydantic_core import to_json

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.accounts.peppers import PEPPER_VARIABLE
from cqnode.node.cli.output import format_option, note, progress, report, warn
from cqnode.node.cli.running import accept_warnings_option, on_node
from cqnode.node.federation import bundles
from cqnode.node.node import Node
from cqnode.node.transfer.accounts import import_accounts
from cqnode.node.transfer.exporting import export_units
from cqnode.node.transfer.importing import import_rows
from cqnode.node.transfer.intake import Importing
from cqnode.node.transfer.outcomes import Fate, Outcome
from cqnode.node.transfer.receipt import Receipt
from cqnode.node.transfer.rejects import Rejects, unused_path
from cqnode.node.transfer.rows import Row
from cqnode.node.transfer.sources import Bundle, Source, open_source
from cqnode.node.transfer.writing import private_file

# A batch's objects are all freed at its commit, so looking for cycles among them is time lost.
_OBJECTS_PER_COLLECTION = 50_000


@click.command("import")
@click.argument("file")
@click.option("--approve", is_flag=True, help="Approve the units. Otherwise they wait in the review queue.")
@click.option("--publish", is_flag=True, help="Approve them and make them public.")
@accept_warnings_option
@click.option("--keep-approvals", is_flag=True, help="Approve those that the file says were approved.")
@click.option("--accounts", is_flag=True, help="Take the users and API keys in a rejects file too.")
@click.option("--shorten", is_flag=True, help="Cut text that is over cq's limits, instead of refusing it.")
@click.option("--dry-run", is_flag=True, help="Report what would happen, and change nothing.")
@click.option(
    "--rejects",
    "rejects_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write refused rows. Default: NAME.rejects.jsonl, in the working folder.",
)
@format_option
@on_node
async def import_(node: Node, file: str, rejects_path: Path | None, **flags: bool) -> None:
    """Import units. A bad row is reported and set aside, and the rest go in.

    FILE is JSON Lines, a JSON array, a bundle, cq's local.db, a cq server's database (a SQLite file or a
    PostgreSQL URL), or - for standard input. A server's users and API keys come too. For the keys to
    work, set CQ_API_KEY_PEPPER as the server had it.
    """
    async with open_source(file) as source:
        if isinstance(source, Bundle):
            await _import_bundle(node, source, flags)
            return
        if rejects_path and source.is_at(rejects_path):
            raise click.UsageError("--rejects names the file that is being imported. Choose another")
        receipt = Receipt(flags.pop("dry_run"))
        with Rejects(rejects_path or (None if receipt.dry_run else unused_path(source.name))) as rejects:
            shorten, with_accounts = flags.pop("shorten"), flags.pop("accounts")
            flags["keep_approvals"] |= source.has_reviews
            source = source.with_accounts() if with_accounts else source
            await _import_units(node, source, Importing(**flags), shorten, receipt, rejects)
            await _import_accounts(node, source, receipt, rejects)
    if rejects.failure:
        warn(rejects.failure)
    elif rejects.count:
        again = _command_for(rejects, flags | {"accounts": receipt.has_failures("users", "api_keys")})
        note(f"{rejects.count} refused row(s) are in {rejects.path}. Fix them there, then run: {again}")
    report(receipt.as_data() | ({"rejects": rejects.path} if rejects.count else {}), receipt.as_text())
    if receipt.has_failures("units", "users", "api_keys"):
        raise click.exceptions.Exit(1)


def _command_for(rejects: Rejects, flags: dict[str, bool]) -> str:
    home = click.get_current_context().meta.get("home")
    options = [*_options(flags), *(["--home", str(home)] if home else [])]
    return shlex.join(["cqnode", "import", str(rejects.path), *options])


def _options(flags: dict[str, bool]) -> list[str]:
    return [f"--{name.replace('_', '-')}" for name, is_set in flags.items() if is_set]


def _tell(receipt: Receipt, rejects: Rejects, kind: str, taken: list[tuple[Row, Outcome]]) -> None:
    for row, outcome in taken:
        receipt.count(kind, outcome)
        if outcome.fate is Fate.FAILED:
            note(f"Error: {outcome.place}: {outcome.remark}")
            rejects.add(row, outcome.remark)
        elif outcome.remark:
            unit = outcome.unit
            new_id = f"{unit.id}: " if unit and unit.id not in outcome.place and not receipt.dry_run else ""
            warn(f"{outcome.place}: {new_id}{outcome.remark}")


async def _import_units(
    node: Node, source: Source, how: Importing, shorten: bool, receipt: Receipt, rejects: Rejects
) -> None:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    rows = position = 0
    with progress("Importing", source.size) as advance:
        async for taken in import_rows(node, OPERATOR, source.rows, how, shorten, receipt.dry_run):
            _tell(receipt, rejects, "units", taken)
            rows += len(taken)
            advance(source.position(rows) - position)
            position = source.position(rows)


async def _import_accounts(node: Node, source: Source, receipt: Receipt, rejects: Rejects) -> None:
    if not source.users and not source.api_keys:
        return
    accounts = await import_accounts(node, OPERATOR, source.users, source.api_keys, receipt.dry_run)
    _tell(receipt, rejects, "users", accounts.users)
    _tell(receipt, rejects, "api_keys", accounts.api_keys)
    if accounts.lacks_pepper:
        warn(f"The API keys will not work until you import again with the server's {PEPPER_VARIABLE} set")


async def _import_bundle(node: Node, bundle: Bundle, flags: dict[str, bool]) -> None:
    if given := _options(flags):
        raise click.UsageError(f"{given[0]} does not apply to a bundle, whose records are already signed")
    receipt = await bundles.import_bundle(node, OPERATOR, bundle.file, bundle.name)
    report(receipt, bundles.summary(receipt))
    if receipt["refused"] or not receipt["complete"]:
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, allow_dash=True), default="-")
@click.option("--local", is_flag=True, help="Include this machine's local units.")
@click.option("--bundle", is_flag=True, help="Write signed public records, for a partner with no network.")
@on_node
async def export(node: Node, file: str, local: bool, bundle: bool) -> None:
    """Write this organisation's approved units as JSON Lines, to FILE or standard output."""
    if bundle and local:
        raise click.UsageError("A bundle holds only what is public, so it cannot take --local")
    count = 0
    output = nullcontext(sys.stdout.buffer) if file == "-" else private_file(Path(file))
    with output as stream, progress("Exporting", None):
        if bundle:
            count = await bundles.export_bundle(node, OPERATOR, stream)
        else:
            async for units in export_units(node, OPERATOR, local):
                stream.writelines(to_json(unit) + b"\n" for unit in units)
                count += len(units)
        stream.flush()
    note(f"Exported {count} {'record' if bundle else 'unit'}(s)")
