"""`serve`."""

import asyncio
import contextlib
import gc
import logging
import os
import shlex
import signal
import sys

import click

from cqnode.node.accounts.first_start import first_start_link
from cqnode.node.cli.output import note
from cqnode.node.cli.running import chosen_home
from cqnode.node.home import Home
from cqnode.node.monitoring.logs import log_to_stderr
from cqnode.node.node import Node
from cqnode.node.server import serving
from cqnode.node.settings import Settings, load_settings

log = logging.getLogger(__name__)


@click.command()
@click.option("--host", help="The address to listen on. Default: 127.0.0.1. Any other is served over TLS.")
@click.option("--port", type=int, help="Default: 3000. With 0, any free port.")
@click.option("--name", help="This node's name and, at first start, its organisation's.")
@click.option(
    "--public-url", help="The URL by which others reach this node, if a proxy or a name is in front."
)
@click.option(
    "--plain-http", is_flag=True, default=None, help="Serve without TLS, behind a proxy that has it."
)
def serve(**options: object) -> None:
    """Run the node. It sets itself up at first start.

    \b
    Example:
      cqnode serve --name acme
    """
    home = chosen_home()
    settings, _ = load_settings(home.config, os.environ, options)
    log_to_stderr(settings.log_format)
    # The database's threads need the interpreter's lock for an instant, and by default wait 5 ms for it.
    sys.setswitchinterval(0.001)
    if sys.platform == "win32":
        asyncio.run(_run(home, settings))
    else:
        import uvloop

        uvloop.run(_run(home, settings))


async def _run(home: Home, settings: Settings) -> None:
    stop = asyncio.Event()
    with contextlib.suppress(NotImplementedError):  # On Windows, Ctrl-C cancels this task instead.
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with Node.open(home, settings) as node, serving(node) as url:
        gc.freeze()
        await _announce(node, url)
        await stop.wait()
        log.info("stopping")


async def _announce(node: Node, url: str) -> None:
    """A JSON log is bound for a collector, so it does not get the link, which is a secret."""
    link = await first_start_link(node, url)
    command = f"cqnode user add NAME --role admin --home {shlex.quote(str(node.home.path))}"
    serving_at = f"{node.identity.name} is serving at {url}, from {node.home.path}"
    if node.settings.log_format == "text":
        invitation = f"\nThere is no admin yet. Open this link, which works once, to become one:\n  {link}"
        note(f"{serving_at}{invitation}\nOr run: {command}" if link else serving_at)
    else:
        log.info("%s", serving_at)
        if link:
            log.warning("There is no admin yet. Make one with: %s", command)
