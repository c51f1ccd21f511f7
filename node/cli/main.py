"""The root command. A subcommand's module is imported only when it runs, to keep start-up short."""

import gc
import importlib
import logging
import sys
from difflib import get_close_matches
from typing import Any

import click

from cqnode.node.cli.options import CQ_OPTIONS, HOME

# Each command's module and function, under its heading in the help.
_CQ_SECTIONS = {
    "For agents": {
        "query": "agent:query",
        "get": "agent:get",
        "preview": "agent:preview",
        "propose": "agent:propose",
        "confirm": "agent:confirm",
        "flag": "agent:flag",
        "status": "agent:status",
        "prompt": "prompt:prompt",
        "mcp": "mcp:mcp",
        "_hook": "hook:hook",
    },
    "On your laptop": {
        "install": "install:install",
        "auth": "auth:auth",
        "connect": "laptop:connect",
        "disconnect": "laptop:disconnect",
        "sync": "laptop:sync",
        "drain": "laptop:drain",
        "share": "laptop:share",
        "forget": "laptop:forget",
        "outbox": "outbox:outbox",
        "audit": "mcp:audit",
        "doctor": "doctor:doctor",
        "completion": "completion:completion",
    },
}
_SECTIONS = _CQ_SECTIONS | {
    "For reviewers": {
        "review": "review:review",
        "publish": "units:publish",
        "retract": "units:retract",
        "supersede": "units:supersede",
        "block": "units:block",
        "provenance": "units:provenance",
    },
    "For operators": {
        "serve": "serve:serve",
        "user": "accounts:user",
        "key": "accounts:key",
        "peer": "peers:peer",
        "identity": "identity:identity",
        "discover": "discover:discover",
        "import": "transfer:import_",
        "export": "transfer:export",
        "backup": "backup:backup",
        "restore": "backup:restore",
        "config": "config:config",
    },
}
COMMANDS = {name: place for section in _SECTIONS.values() for name, place in section.items()}

_EXAMPLES = """\b
Examples:
  cqnode install --target claude          Give your agent the tools
  cqnode connect https://cq.example.com   Use your team's node, online or off
  cqnode query --text "ECONNRESET"        Look a problem up
  cqnode serve --name acme                Run a node
"""


def _with_options(command: click.Command, options: list[click.Option]) -> click.Command:
    taken = {name for parameter in command.params for name in parameter.opts}
    command.params += [option for option in options if taken.isdisjoint(option.opts)]
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _with_options(subcommand, options)
    return command


class Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, name = COMMANDS[cmd_name].split(":")
        command = getattr(importlib.import_module(f"cqnode.node.cli.{module}"), name)
        is_cq = any(cmd_name in section for section in _CQ_SECTIONS.values())
        return _with_options(command, [HOME, *CQ_OPTIONS] if is_cq else [HOME])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            for meant in get_close_matches(args[0], COMMANDS, n=1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {meant!r}?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, names in _SECTIONS.items():
            rows = [
                (name.ljust(width), command.get_short_help_str(formatter.width - width - 6))
                for name in names
                if (command := self.get_command(ctx, name)) and not command.hidden
            ]
            with formatter.section(heading):
                formatter.write_dl(rows)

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


@click.group(
    cls=Root,
    params=[HOME, *CQ_OPTIONS],
    epilog=_EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="cqnode", prog_name="cqnode")
def cli() -> None:
    """A federated node for cq, the protocol by which coding agents share lessons."""


def main() -> None:
    gc.set_threshold(50_000)  # By default, the collector walks a batch of records many times as it is built.
    if logging.lastResort:  # It prints what is logged by a command that sets up no logging.
        logging.lastResort.setFormatter(logging.Formatter("warning: %(message)s"))
    try:
        cli(prog_name="cqnode")
    except SystemExit as stop:
        sys.exit(1 if stop.code else 0)  # cq exits with 1 on every failure; click uses 2 for usage errors.
