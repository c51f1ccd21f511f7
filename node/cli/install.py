"""`cqnode install`."""

from pathlib import Path

import click

from cqnode.node.agent.hosts.catalog import HOSTS
from cqnode.node.agent.hosts.draft import Change, Draft
from cqnode.node.agent.hosts.launcher import Launcher
from cqnode.node.agent.hosts.steps import Setup
from cqnode.node.cli.output import note, say
from cqnode.schema.errors import Conflict, CqnodeError, Invalid


@click.command(epilog="Example: cqnode install --target claude,cursor --dry-run")
@click.option(
    "--target",
    "targets",
    required=True,
    multiple=True,
    metavar="HOST",
    help=f"One of {', '.join(HOSTS)}. Repeat it, or separate hosts with commas.",
)
@click.option("--uninstall", is_flag=True, help="Remove what was installed.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and write nothing.")
@click.option("--replace", is_flag=True, help="Replace a cq entry that runs upstream cq or another program.")
@click.option("--project", hidden=True)
def install(
    targets: tuple[str, ...], uninstall: bool, dry_run: bool, replace: bool, project: str | None
) -> None:
    """Set up a coding agent's host to use cqnode.

    Each file is listed with a mark: + made, ~ changed, = same, - removed, ! skipped.
    """
    if project is not None:
        raise Invalid("Hosts are set up for the user, not for one project. Leave out --project.")
    hosts = _hosts(targets)
    setup = Setup(Draft(), Launcher.find(click.get_current_context().meta.get("home")), replace)
    failed = []
    for host in hosts:
        say(f"[{host}]")
        try:
            changes = _plan(host, setup, uninstall)
            if not dry_run:
                setup.draft.save()
        except (CqnodeError, OSError) as error:
            say("  ! skipped: see the error below")
            failed.append(f"{host}: {error}")
        else:
            for change in changes:
                say(f"  {change.mark} {change.path}" + (f" ({change.reason})" if change.reason else ""))
    if dry_run:
        note("This was a dry run: nothing was written.")
    if failed:
        raise Conflict("\n".join(failed))


def _hosts(targets: tuple[str, ...]) -> list[str]:
    hosts = list(dict.fromkeys(",".join(targets).replace(",", " ").lower().split()))
    for host in hosts or [""]:
        if host not in HOSTS:
            raise Invalid(f"There is no host named {host!r}. Choose from: {', '.join(HOSTS)}.")
    return hosts


def _plan(host: str, setup: Setup, uninstall: bool) -> list[Change]:
    with setup.draft.all_or_nothing():
        changes = [
            (step.uninstall if uninstall else step.install)(setup) for step in HOSTS[host](Path.home())
        ]
    return [change for change in changes if change]
