"""`doctor`."""

import textwrap
from collections.abc import Sequence

import click

from cqnode.node.cli.client import on_client
from cqnode.node.cli.mcp import policy_option, report_setup
from cqnode.node.cli.output import format_option, report
from cqnode.node.client import AsyncClient
from cqnode.node.doctor.findings import Finding, Level
from cqnode.node.doctor.laptop import examine_for

_MARGIN = max(map(len, Level)) + 2


def report_findings(findings: Sequence[Finding]) -> None:
    """Print them, and exit with 1 if there is a fault."""
    lines = []
    for one in findings:
        lines.append(f"{one['level']:{_MARGIN}}{one['check']}: {' '.join(one['message'].split())}")
        if one["remedy"]:
            lines.append(textwrap.indent(one["remedy"], " " * (_MARGIN + 2)))
    report(findings, "\n".join(lines))
    if any(one["level"] is Level.FAULT for one in findings):
        raise click.exceptions.Exit(1)


@on_client
async def _examine(client: AsyncClient) -> None:
    report_findings(await examine_for(client.session))


@click.group(invoke_without_command=True)
@format_option
def doctor() -> None:
    """Check files, keys, the certificate, peers and clocks, and give the remedy for each fault."""
    if click.get_current_context().invoked_subcommand is None:
        _examine()


@doctor.command(epilog="Example: cqnode doctor mcp --json")
@policy_option
@format_option
def mcp() -> None:
    """Show what `cqnode mcp` would run with: home, node, policy, tools, and the audit log's trends."""
    report_setup()
