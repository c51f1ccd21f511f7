"""`config`."""

import os
from functools import reduce
from operator import getitem
from typing import Any

import click

from cqnode.node.cli.output import format_option, report, table
from cqnode.node.home import Home
from cqnode.node.settings import load_settings, setting_names


@click.group()
def config() -> None:
    """The settings in force."""


@config.command()
@format_option
@click.pass_context
def show(context: click.Context) -> None:
    """Show every setting, its value, and where that came from."""
    home = Home.locate(context.meta.get("home"))
    settings, sources = load_settings(home.config, os.environ, {})
    values: Any = {"home": str(home.path)} | settings.model_dump(mode="json")
    rows = [
        (name, _as_written(reduce(getitem, name.split("."), values)), sources.get(name, "default"))
        for name in setting_names()
    ]
    report(values, f"Home: {home.path}\n\n{table(['SETTING', 'VALUE', 'FROM'], rows)}")


def _as_written(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value
