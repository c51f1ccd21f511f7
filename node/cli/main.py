"""The root command. A subcommand's module is imported only when it runs, to keep start-up short."""

import importlib
import sys
from pathlib import Path
from typing import Any

import click

COMMANDS = {
    "_hook": "hook:hook",
    "audit": "mcp:audit",
    "auth": "auth:auth",
    "backup": "backup:backup",
    "block": "units:block",
    "config": "config:config",
    "confirm": "agent:confirm",
    "connect": "laptop:connect",
    "disconnect": "laptop:disconnect",
    "discover": "discover:discover",
    "doctor": "doctor:doctor",
    "drain": "laptop:drain",
    "export": "transfer:export",
    "flag": "agent:flag",
    "identity": "identity:identity",
    "import": "transfer:import_",
    "install": "install:install",
    "key": "accounts:key",
    "mcp": "mcp:mcp",
    "outbox": "outbox:outbox",
    "peer": "peers:peer",
    "prompt": "prompt:prompt",
    "propose": "agent:propose",
    "provenance": "units:provenance",
    "publish": "units:publish",
    "query": "agent:query",
    "restore": "backup:restore",
    "retract": "units:retract",
    "review": "review:review",
    "serve": "serve:serve",
    "share": "laptop:share",
    "status": "agent:status",
    "supersede": "units:supersede",
    "sync": "laptop:sync",
    "user": "accounts:user",
}


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value is not None:
        context.meta[str(option.name)] = value


# Accepted before or after any subcommand, and read from `click.Context.meta`.
SHARED_OPTIONS = [
    click.Option(
        ["--home"],
        type=click.Path(file_okay=False, path_type=Path),
        help="The home folder. Default: CQNODE_HOME, else the platform's data folder.",
        expose_value=False,
        callback=_remember,
    ),
]


def _with_shared_options(command: click.Command) -> click.Command:
    command.params += [option for option in SHARED_OPTIONS if option not in command.params]
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _with_shared_options(subcommand)
    return command


class Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, name = COMMANDS[cmd_name].split(":")
        return _with_shared_options(getattr(importlib.import_module(f"cqnode.node.cli.{module}"), name))

    def invoke(self, ctx: click.Context) -> Any:
        from pydantic import ValidationError

        from cqnode.node.cli.output import printable
        from cqnode.schema.errors import CqnodeError, explain

        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except ValidationError as error:
            raise click.ClickException(printable(explain(error))) from error
        except (CqnodeError, OSError, UnicodeError) as error:
            raise click.ClickException(printable(str(error))) from error


@click.group(cls=Root, params=list(SHARED_OPTIONS), context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cqnode", prog_name="cqnode")
def cli() -> None:
    """A federated node for cq, the protocol by which coding agents share lessons."""


def main() -> None:
    try:
        cli(prog_name="cqnode")
    except SystemExit as stop:
        sys.exit(1 if stop.code else 0)  # cq exits with 1 on every failure; click uses 2 for usage errors.
