"""`mcp`, `audit`, and the report of `doctor mcp`."""

import asyncio
import gc
import os
from typing import Any, get_args

import click

from cqnode.node.agent import audit as audit_log
from cqnode.node.agent.mcp.tools import catalog as tool_catalog
from cqnode.node.agent.policy import McpSettings, PolicyName
from cqnode.node.cli.client import chosen_client, on_client
from cqnode.node.cli.options import remember
from cqnode.node.cli.output import format_option, labelled, report, table
from cqnode.node.cli.running import chosen_home
from cqnode.node.client import AsyncClient
from cqnode.node.settings import load_settings

policy_option = click.option(
    "--policy",
    type=click.Choice(get_args(PolicyName)),
    help="What the agent may do. Default: `policy` under [mcp] in config.toml, else default.",
    expose_value=False,
    callback=remember,
)


def _settings() -> McpSettings:
    chosen = {"mcp.policy": click.get_current_context().meta.get("policy")}
    return load_settings(chosen_home().config, os.environ, chosen)[0].mcp


async def _serve(client: AsyncClient, settings: McpSettings) -> None:
    from cqnode.node.agent.mcp.server import serve_stdio

    async with client:
        gc.freeze()
        await serve_stdio(client, settings)


@click.group(invoke_without_command=True)
@policy_option
def mcp() -> None:
    """Serve the agent's tools over stdio. It syncs in the background.

    \b
    Examples:
      cqnode mcp --policy strict
      cqnode mcp catalog --json
    """
    if click.get_current_context().invoked_subcommand is None:
        asyncio.run(_serve(chosen_client(background=True), _settings()))


def _tools_table(listed: dict[str, Any]) -> str:
    rows = [
        (t["name"], t["capability"], t["stability"], "yes" if t["allowed"] else "no") for t in listed["tools"]
    ]
    return table(["TOOL", "CAPABILITY", "STABILITY", f"UNDER {listed['policyName'].upper()}"], rows)


@mcp.command()
@policy_option
@format_option
def catalog() -> None:
    """List every tool, with its capability and stability."""
    listed = tool_catalog(_settings())
    report(listed, _tools_table(listed))


@click.group()
def audit() -> None:
    """What agents have called, and what was refused."""


def _trends(summary: audit_log.Summary) -> str:
    lines = [f"Calls: {summary['allowed']} allowed, {summary['denied']} denied"]
    if summary["total"]:
        policies = [(name, one["allowed"], one["denied"]) for name, one in summary["byPolicyName"].items()]
        calls = [
            (c["timestamp"], c["traceId"], c["account"], c["tool"], c["decision"])
            for c in summary["recentCalls"]
        ]
        lines.append(table(["POLICY", "ALLOWED", "DENIED"], policies))
        lines.append(table(["TIME", "TRACE ID", "ACCOUNT", "TOOL", "DECISION"], calls))
    if summary["unreadableLines"]:
        lines.append(f"{summary['unreadableLines']} line(s) of the log cannot be read.")
    return "\n\n".join(lines)


@audit.command(epilog="Example: cqnode audit summary --json")
@format_option
def summary() -> None:
    """Count the calls in audit.log and its backups, and list the latest."""
    summarised = audit_log.summarise(chosen_home())
    report(summarised, _trends(summarised))


@on_client
async def report_setup(client: AsyncClient) -> None:
    settings, session = _settings(), client.session
    line, listed = session.line(), tool_catalog(settings)
    trends = audit_log.summarise(client.home)
    url = line.target.url if line else session.node.identity.facts.url
    node = {
        "url": url or None,
        "hasApiKey": bool(line and line.target.key),
        "account": await session.account(),
    }
    setup = {
        "home": client.home.path,
        "configFile": client.home.config,
        "auditLog": audit_log.log_path(client.home),
        "node": node,
        "policy": {"name": settings.policy, "enableMutation": settings.enable_mutation},
        "settings": settings,
        "audit": trends,
        "toolCatalogVersion": listed["version"],
        "toolCatalog": listed["tools"],
        "toolCatalogSummary": listed["summary"],
    }
    facts = {
        "Home": client.home.path,
        "Node": f"{url}{'' if line is None or line.target.key else ', with no API key'}" if url else "none",
        "Policy": settings.policy + ", with enable_mutation" * settings.enable_mutation,
        "Audit log": audit_log.log_path(client.home),
    }
    report(setup, f"{labelled(facts)}\n\n{_tools_table(listed)}\n\n{_trends(trends)}")
