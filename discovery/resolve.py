"""From a node's address to its API's, as cq's clients do it, with a day's cache."""

import contextlib
import hashlib
import time
from pathlib import Path

from pydantic import ValidationError

from cqnode.discovery.addresses import API_PATH
from cqnode.discovery.document import DOCUMENT_PATH, NodeDocument
from cqnode.discovery.transport import Endpoint, Transport
from cqnode.schema.errors import RemoteError, explain

CACHE_SECONDS = 24 * 60 * 60


async def resolve(
    transport: Transport, node: Endpoint, cache_folder: Path, timeout_seconds: float
) -> NodeDocument:
    cached = cache_folder / f"{hashlib.sha256(node.url.encode()).hexdigest()}.json"
    with contextlib.suppress(OSError, ValidationError):
        if 0 <= time.time() - cached.stat().st_mtime < CACHE_SECONDS:
            return NodeDocument.model_validate_json(cached.read_bytes())
    document = await _fetch(transport, node, timeout_seconds)
    with contextlib.suppress(OSError):  # A cache that is missing or torn only costs another request.
        cache_folder.mkdir(parents=True, exist_ok=True)
        cached.write_text(document.model_dump_json(exclude_none=True), encoding="utf-8")
    return document


async def _fetch(transport: Transport, node: Endpoint, timeout_seconds: float) -> NodeDocument:
    try:
        reply = await transport.call("GET", node, DOCUMENT_PATH, timeout_seconds=timeout_seconds / 2)
    except RemoteError:
        reply = None
    if reply is None or reply.status >= 500:
        reply = await transport.call("GET", node, DOCUMENT_PATH, timeout_seconds=timeout_seconds / 2)
    if reply.status == 404:
        return NodeDocument(version=1, api_base_url=node.url + API_PATH, api_version="v1")
    try:
        return NodeDocument.model_validate_json(reply.accepted())
    except ValidationError as error:
        raise RemoteError(f"{node.url} did not answer as a cq node does ({explain(error)})") from None
