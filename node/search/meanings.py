"""Search by meaning, when the operator has named a model. Only text queries ever wait for it."""

import asyncio
import logging
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, NamedTuple

from pydantic_core import from_json
from pyroaring import BitMap

from cqnode.node.search.indexer import Spawn
from cqnode.node.search.pacing import latest_change, work_between_bursts
from cqnode.node.store.sequence import Topic
from cqnode.node.store.store import Store
from cqnode.node.store.words import Text
from cqnode.schema.errors import Unavailable
from cqnode.schema.lessons import Query

if TYPE_CHECKING:
    from cqnode.node.search.embedding import Matrix, Model

NO_MODEL = "No model is set, so search goes by words alone. To add meaning, set search.model"

_TEXTS_PER_WRITE = 16
_VECTORS_PER_READ = 2000
_RETRY_SECONDS = 600

log = logging.getLogger(__name__)


class _Loaded(NamedTuple):
    model: Model
    matrix: Matrix


def _load(named: str, home: Path, may_download: bool) -> _Loaded | str:
    """The model, or why it cannot be had."""
    try:
        from cqnode.node.search.embedding import Matrix, Model
    except ImportError as error:
        return f"search.model needs the semantic extra ({error}). Install cqnode[semantic]"
    try:
        model = Model(named, home, may_download)
    except Exception as error:  # The hub, the tokenizer and the runtime each have errors of their own.
        return (
            f"Cannot load the model {named}: {str(error).rstrip('.')}. Check search.model. "
            "`serve` and `mcp` download a named model when they start"
        )
    return _Loaded(model, Matrix(model.dimensions))


class Meanings:
    def __init__(self, store: Store, spawn: Spawn, named: str | None, home: Path) -> None:
        self._store = store
        self._spawn = spawn
        self._named = named
        self._home = home
        self._loading: Future[_Loaded | str] | None = None
        self._lives_on = False
        self._embedded_to = 0
        self._embedding = asyncio.Lock()
        self._read_to = 0
        self._reading = asyncio.Lock()

    async def _loaded(self) -> _Loaded | str:
        if not (named := self._named):
            return NO_MODEL
        if self._loading is None:
            loading = self._loading = Future()
            loading.set_running_or_notify_cancel()
            # A daemon, since a download must not keep the process from stopping.
            Thread(
                target=lambda: loading.set_result(_load(named, self._home, self._lives_on)), daemon=True
            ).start()
        return await asyncio.wrap_future(self._loading)

    async def problem(self) -> str | None:
        """Why no model is in use, or None if one is."""
        loaded = await self._loaded()
        return loaded if isinstance(loaded, str) else None

    def start(self) -> None:
        """Load the model, and embed in the background from now on."""
        self._lives_on = True
        if self._named:
            self._spawn(self._keep_up())

    async def _keep_up(self) -> None:
        while isinstance(loaded := await self._loaded(), str):
            log.warning("%s", loaded)
            await asyncio.sleep(_RETRY_SECONDS)
            self._loading = None
        await self._read_vectors(loaded)
        await work_between_bursts(self._store, partial(self._embed_some, loaded.model))

    async def catch_up(self) -> None:
        """Embed every approved unit that has no vector yet."""
        loaded = await self._loaded()
        while isinstance(loaded, _Loaded) and await self._embed_some(loaded.model):
            pass

    async def _embed_some(self, model: Model) -> bool:
        """False once there are no more."""

        def embed(texts: list[Text]) -> dict[int, bytes]:
            return {text.id: model.of_unit(from_json(text.body)) for text in texts}

        async with self._embedding:
            latest = latest_change(self._store)
            lacking = await self._store.read.vectors.lacking(model.id, self._embedded_to, _TEXTS_PER_WRITE)
            if lacking:
                vectors = await asyncio.to_thread(embed, [text for _, text in lacking])
                await self._store.write(lambda tables: tables.vectors.add(model.id, vectors))
            self._embedded_to = lacking[-1][0] if lacking else latest
            return bool(lacking)

    async def _read_vectors(self, loaded: _Loaded) -> None:
        async with self._reading:
            latest = self._store.positions.get(Topic.VECTORS, 0)
            while self._read_to < latest:
                rows = await self._store.read.vectors.after(loaded.model.id, self._read_to, _VECTORS_PER_READ)
                for _, slot, vector in rows:
                    loaded.matrix.put(slot, vector)
                self._read_to = rows[-1][0] if rows else latest

    async def cosines(self, query: Query, among: BitMap, count: int, also: BitMap) -> dict[int, float]:
        """How near the query is to its `count` nearest units, and to those of `also` that have a vector."""
        if not self._named or (self._lives_on and not (self._loading and self._loading.done())):
            return {}
        if isinstance(loaded := await self._loaded(), str):
            return {}
        if not self._lives_on:  # Nothing else may ever run on this home.
            with suppress(Unavailable):
                await self._embed_some(loaded.model)
        await self._read_vectors(loaded)
        model, matrix = loaded
        among = among & matrix.held
        return await asyncio.to_thread(lambda: matrix.cosines(model.of_query(query), among, count, also))
