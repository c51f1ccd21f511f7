"""`doctor`."""

import textwrap
from collections.abc import Sequence

import click

from cqnode.node.cli.output import format_option, report
from cqnode.node.cli.running import on_node
from cqnode.node.doctor.examination import examine
from cqnode.node.doctor.findings import Finding, Level
from cqnode.node.node import Node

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


@on_node
async def _examine(node: Node) -> None:
    report_findings(await examine(node))


@click.group(invoke_without_command=True)
@format_option
def doctor() -> None:
    """Check files, keys, the certificate, peers and clocks, and give the remedy for each fault."""
    if click.get_current_context().invoked_subcommand is None:
        _examine()
