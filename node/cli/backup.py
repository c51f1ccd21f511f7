"""`backup` and `restore`."""

import asyncio
import os
import sys
from pathlib import Path

import click

from cqnode.node.backup import restoring
from cqnode.node.backup.saving import back_up
from cqnode.node.cli.output import format_option, labelled, note, report, warn
from cqnode.node.cli.running import chosen_home
from cqnode.node.settings import load_settings


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@format_option
def backup(file: Path) -> None:
    """Save this home's database, keys and settings in one file. The node can keep running.

    \b
    Example:
      cqnode backup /var/backups/cqnode.zip
    """
    home = chosen_home()
    saved = asyncio.run(back_up(home, load_settings(home.config, os.environ, {})[0], file))
    report(saved, f"Saved and verified {saved['units']} unit(s) in {file} ({saved['bytes']:,} bytes).")
    if saved["local_units"]:
        note(f"It also holds {saved['local_units']} local unit(s), which otherwise never leave this machine.")
    note("It holds this home's keys and private units, and is not encrypted. Keep it as safe as the home.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace what the home holds, without asking.")
@format_option
def restore(file: Path, overwrite: bool) -> None:
    """Put a backup into this home, or into the PostgreSQL that its database_url names.

    Stop the node first. Over the same organisation's node, later retractions and revocations are kept.

    \b
    Example:
      cqnode restore /var/backups/cqnode.zip --home /var/lib/cqnode
    """
    home = chosen_home()
    settings, _ = load_settings(home.config, os.environ, {})
    try:
        done = asyncio.run(restoring.restore(home, settings, file, overwrite))
    except restoring.Occupied as occupied:
        if not sys.stdin.isatty():
            raise click.ClickException(
                f"{occupied}. Give --overwrite to replace it, or another folder with --home"
            ) from None
        note(f"{occupied}. What it gained since the backup will be lost.")
        click.confirm("Replace it?", abort=True, err=True)
        done = asyncio.run(restoring.restore(home, settings, file, overwrite=True))
    report(done, _summary(done, home.path))
    if count := done["local_units_left_out"]:
        warn(f"{count} local unit(s) were left out, since PostgreSQL never holds any. They are in {file}")
    if folder := done["replaced_files_are_in"]:
        warn(f"the keys and files that were replaced are in {folder}. Delete it once they are not needed")
    if database := done["unused_database"]:
        warn(f"{database} is no longer used, and retractions will not erase text from it. Delete it")


def _summary(done: restoring.Restored, home: Path) -> str:
    summary = f"Restored {done['name'] or 'the backup'} into {home}: {done['units']} unit(s) "
    summary += f"as of {done['made_at']}."
    kept = done["kept"]
    if kept and any(kept.values()):
        summary += "\nKept from since then:\n" + labelled(
            {
                "Retracted units": kept["retracted_units"],
                "Revoked node keys": kept["revoked_keys"],
                "Revoked API keys and tokens": kept["revoked_credentials"],
                "Removed peers": ", ".join(kept["removed_peers"]),
                "Removed or changed users": ", ".join(kept["changed_users"]),
            }
        )
    return summary
