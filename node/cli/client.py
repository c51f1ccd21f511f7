"""Running a command on the client that the shared options describe."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from typing import Any

import click

from cqnode.node.cli.output import warn
from cqnode.node.client import Answer, AsyncClient


def chosen_client(background: bool = False) -> AsyncClient:
    given = click.get_current_context().meta.get
    return AsyncClient(
        given("home"),
        addr=given("addr"),
        api_key=given("api_key"),
        timeout=given("timeout"),
        background=background,
    )


def on_client(command: Callable[..., Coroutine[Any, Any, None]]) -> Callable[..., None]:
    """Give an async command the open client as its first argument."""

    async def run(**options: object) -> None:
        async with chosen_client() as client:
            await command(client, **options)

    return functools.wraps(command)(lambda **options: asyncio.run(run(**options)))


def heeded[Value](answer: Answer[Value]) -> Value:
    """Print an answer's warnings, and give its value."""
    for warning in answer.warnings:
        warn(warning)
    return answer.value
