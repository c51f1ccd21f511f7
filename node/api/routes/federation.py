"""What other nodes, and laptops, call."""

from aiohttp import web

from cqnode.node.accounts.caller import Caller
from cqnode.node.api.connection import connection_of
from cqnode.node.api.routing import FEED, OPEN, Routes
from cqnode.node.federation import feeding, pairing
from cqnode.node.node import Node
from cqnode.sync.feed import FEED_PATH, FeedRequest
from cqnode.sync.hello import HELLO_PATH, Challenge, Proof
from cqnode.sync.pairing import PAIR_PATH, PairReply, PairRequest

routes = Routes()


@routes.get(HELLO_PATH, OPEN)
async def hello(node: Node, query: Challenge) -> Proof:
    """Prove which node this is."""
    return node.identity.prove(query.nonce)


@routes.post(PAIR_PATH, OPEN)
async def pair(node: Node, body: PairRequest) -> PairReply:
    """Redeem an invite."""
    return await pairing.accept(node, body)


@routes.post(FEED_PATH, FEED, reply=str, content_type="application/jsonl")
async def feed(node: Node, caller: Caller, request: web.Request, body: FeedRequest) -> bytes:
    """Wait for the next page of signed records."""
    if body.wait_seconds:
        connection_of(request).require_room_to_linger()
    return await feeding.feed(node, caller, body)
