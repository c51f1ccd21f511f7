"""An open home folder. Every operation takes one, whichever edge called it."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, Self

from cqnode.node.accounts.credentials import Authenticator
from cqnode.node.home import Home
from cqnode.node.identity import Identity
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.sealing import Sealer
from cqnode.node.search.catalog import Catalog
from cqnode.node.search.indexer import Indexer
from cqnode.node.search.meanings import Meanings
from cqnode.node.settings import Settings, load_settings
from cqnode.node.store.engines import database_at
from cqnode.node.store.sequence import Topic
from cqnode.node.store.store import Batch, Store, Tables
from cqnode.schema.errors import Conflict
from cqnode.schema.tags import Aliases
from cqnode.sync.verifier import Verifier

type LedgerBatch[Item, Result] = Callable[[Ledger, list[Item]], Awaitable[Sequence[Result | Exception]]]


class Node:
    def __init__(self, home: Home, settings: Settings, store: Store, identity: Identity) -> None:
        self.home = home
        self.settings = settings
        self.store = store
        self._sealer = Sealer(home, settings) if store.is_shared else None
        self._adopt(identity)
        store.follow(Topic.TRUST, self._reread_identity)
        self.catalog = Catalog(store, Aliases(settings.search.aliases))
        self.words = Indexer(store, self.spawn)
        self.meanings = Meanings(store, self.spawn, settings.search.model, home.path)
        self.authenticator = Authenticator(store, settings, self.spawn, home.keys)
        self.verifier = Verifier()
        self._batches: dict[LedgerBatch[Any, Any], Batch[Any, Any]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @classmethod
    @asynccontextmanager
    async def open(cls, home: Home, settings: Settings | None = None) -> AsyncIterator[Self]:
        settings = settings or load_settings(home.config, os.environ, {})[0]
        home.prepare()
        if settings.database_url is None:
            _refuse_keys_without_database(home)
            home.prepare_database()
        async with Store.open(database_at(settings.database_url, home.database)) as store:
            identity = await Identity.read(home, store.read)
            if store.is_shared:
                _refuse_to_strand_data(home, identity)
            node = cls(home, settings, store, identity)
            try:
                yield node
            finally:
                for task in node._tasks:
                    task.cancel()
                await asyncio.gather(*node._tasks, return_exceptions=True)
                await node.verifier.stop()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `work` in the background until it ends or the node closes."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def stay_current(self) -> None:
        """For a process that lives on: hold the whole index, and follow other processes' changes."""
        await self.catalog.index()
        self.spawn(self.store.keep_up())
        self.words.start()
        self.meanings.start()

    async def change[Result](self, change: Callable[[Ledger], Awaitable[Result]]) -> Result:
        """Run `change` in a transaction of its own."""
        return await self.store.write(partial(self._with_ledger, change))

    async def change_together[Item, Result](self, batch: LedgerBatch[Item, Result], item: Item) -> Result:
        """Hand `item` to `batch`, with all the others that wait for it, in one transaction."""
        if batch not in self._batches:
            self._batches[batch] = lambda tables, items: self._with_ledger(
                lambda ledger: batch(ledger, items), tables
            )
        result: Result = await self.store.write_together(self._batches[batch], item)
        return result

    async def _with_ledger[Result](
        self, change: Callable[[Ledger], Awaitable[Result]], tables: Tables
    ) -> Result:
        if tables.changes.before.get(Topic.TRUST) != self.store.positions.get(Topic.TRUST):
            await self.store.catch_up()
        ledger = Ledger(tables, self.home, self.settings, self.identity)
        result = await change(ledger)
        await ledger.flush()
        if self._sealer and Topic.TRUST in tables.changes.after:
            await self._sealer.seal_new_key(tables)
        return result

    async def _reread_identity(self) -> None:
        self._adopt(await Identity.read(self.home, self.store.read))
        self.catalog.notice_renaming(self.identity.trust)

    def _adopt(self, identity: Identity) -> None:
        if self._sealer:
            self._sealer.unseal(identity)
        self.identity = identity


def _refuse_keys_without_database(home: Home) -> None:
    """Going on would make an empty node, and a command would seem to have worked on the real one."""
    if (home.node_keys() or home.database_secret.exists()) and not home.database.exists():
        raise Conflict(
            f"{home.path} has a node's keys and no database. If the node is on PostgreSQL, "
            "set database_url. If its database was lost, `cqnode restore` a backup"
        )


def _refuse_to_strand_data(home: Home, identity: Identity) -> None:
    if home.connection.exists():
        raise Conflict(f"{home.path} is a laptop's home, which keeps its own database. Unset database_url")
    if home.database.exists() and home.node_keys() and not identity.facts.node:
        raise Conflict(
            f"The node is in {home.database}, and database_url names an empty database. To move it, "
            "run `cqnode backup` without that setting, then `cqnode restore` with it"
        )
