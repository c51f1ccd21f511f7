"""The wires between machines. Requests go to the product's own routes, without HTTP."""

import asyncio
import json
from collections import defaultdict
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

from pydantic_core import to_json
from yarl import URL

from cqnode.discovery.addresses import API_PATH
from cqnode.discovery.transport import Reply, Transport
from cqnode.node.api.replies import status_of
from cqnode.node.api.routes import federation, knowledge
from cqnode.schema.errors import CqnodeError, NotFound, RemoteError
from cqnode.sync.feed import FEED_PATH
from simulation.determinism import here
from simulation.machines import PowerCut

_ROUTES = {(route.method, API_PATH + route.path): route for route in (*federation.routes, *knowledge.routes)}
_REQUEST = SimpleNamespace(protocol=SimpleNamespace(require_room_to_linger=lambda: None))


class Wire:
    """Between two machines. A stalled wire holds what is sent until it is healed or the sender gives up."""

    def __init__(self):
        self.is_cut = False
        self.flowing = asyncio.Event()
        self.flowing.set()
        self.loses_reply = False


class Network:
    def __init__(self, machines):
        self._machines = machines
        self._wires = defaultdict(Wire)
        self.overheard = []  # Sender, receiver and body of each message, until the checks have read them.
        self.fed = defaultdict(dict)  # Every line that each machine was sent in a feed.
        self.extra_lines = defaultdict(list)  # To be slipped into the next page that each machine gets.

    def wire(self, one, other):
        return self._wires[frozenset((one, other))]

    def heal(self):
        for wire in self._wires.values():
            wire.is_cut = wire.loses_reply = False
            wire.flowing.set()

    @contextmanager
    def installed(self):
        async def close(*_):
            pass

        with patch.multiple(Transport, __init__=lambda *_: None, __aexit__=close, call=self._call):
            yield

    async def _call(self, method, endpoint, path, *, timeout_seconds, token=None, body=None, params=None):
        url = URL(endpoint.url + path)
        caller, callee = here.get(), self._machines[url.host.removesuffix(".test")]
        sent = to_json(body or params, exclude_none=True)
        try:
            async with asyncio.timeout(timeout_seconds):
                await self._carry(caller, callee, sent + url.path.encode())
                if callee.node is None:
                    raise PowerCut
                reply = await callee.run(_answer(callee.node, method, url.path, token, sent))
                await self._carry(callee, caller, reply.body)
        except TimeoutError, PowerCut:
            raise RemoteError(f"{endpoint.url} did not answer") from None
        wire = self.wire(caller.name, callee.name)
        if wire.loses_reply and (b'"receipts"' in reply.body or b'"payload":' in reply.body):
            wire.loses_reply = False
            raise RemoteError(f"{endpoint.url} hung up")
        if url.path.endswith(FEED_PATH) and reply.status == 200:
            return reply._replace(body=self._page_for(caller.name, reply.body))
        return reply

    async def _carry(self, sender, receiver, message):
        wire = self.wire(sender.name, receiver.name)
        self.overheard.append((sender, receiver, message))
        await wire.flowing.wait()
        if wire.is_cut:
            raise RemoteError(f"cannot reach {receiver.url}")

    def _page_for(self, name, page):
        header, *lines = page.splitlines()
        if not lines:
            return page
        self.fed[name] |= dict.fromkeys(lines)
        lines += self.extra_lines.pop(name, [])
        return b"\n".join([to_json(json.loads(header) | {"records": len(lines)}), *lines, b""])


async def _answer(node, method, path, token, sent):
    try:
        if not (route := _ROUTES.get((method, path))):
            raise NotFound("Not Found")
        given = {"node": node, "request": _REQUEST}
        if route.access.scopes:
            given["caller"] = await node.authenticator.caller(token, route.access.scopes)
        result = await route.function(
            **{
                name: given.get(name) or kind.model_validate_json(sent)
                for name, kind in route.types.items()
                if name != "return"
            }
        )
    except CqnodeError as error:
        return Reply(status_of(error), {}, to_json({"detail": str(error)}))
    except Exception as error:
        raise AssertionError(f"{path} would answer 500") from error
    return Reply(
        route.status, {}, result if isinstance(result, bytes) else to_json(result, exclude_none=True)
    )
