from contextlib import AsyncExitStack

import pytest

from cqnode.node.home import Home
from cqnode.node.node import Node
from cqnode.node.settings import Settings


@pytest.fixture
async def open_home(engine):
    """Open a home folder in this process, beside the server that may be running on it."""
    async with AsyncExitStack() as stack:
        yield lambda path: stack.enter_async_context(Node.open(Home(path), Settings(**engine.settle(path))))


@pytest.fixture
async def partners(start_site):
    """Two organisations that have paired."""
    acme, globex = await start_site("acme"), await start_site("globex")
    await globex.join(acme)
    return acme, globex


@pytest.fixture
async def offices(start_site):
    """Two nodes of one organisation. The first has its root key."""
    london, lisbon = await start_site("london"), await start_site("lisbon")
    await lisbon.join(london, same_org=True)
    return london, lisbon
