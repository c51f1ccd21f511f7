"""Giving each request an id, timing it, and logging it if it failed.

This runs on every request, so it only adds to plain lists. `/metrics` does the rest when it is read.
"""

import logging
import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from random import getrandbits
from time import perf_counter

from aiohttp import web
from aiohttp.typedefs import Handler

from cqnode.node.api.proxy import client_address
from cqnode.node.api.replies import Error, json_response
from cqnode.node.monitoring.logs import request_id
from cqnode.node.settings import Settings

REQUEST_ID_HEADER = "X-Request-Id"
BOUNDS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0)
CLIENT_LEFT = 499  # nginx's status for a caller that did not wait.

_SAFE_ID = re.compile(r"[0-9A-Za-z_-]{8,64}")

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Timings:
    """`counts` has one place for each bound, and one for the slower."""

    counts: list[int] = field(default_factory=lambda: [0] * (len(BOUNDS_SECONDS) + 1))
    seconds: float = 0


def name_of(route: web.AbstractRoute | None) -> str:
    """Its pattern. The path and the query are the caller's words, and have no limit of variety."""
    return route.resource.canonical if route and route.resource is not None else "unmatched"


class Traffic:
    def __init__(self, settings: Settings) -> None:
        self.timings: dict[tuple[web.AbstractRoute | None, int], Timings] = defaultdict(Timings)
        self.in_flight = 0
        self._logged_from_status = 0 if settings.access_log else 400
        self._settings = settings

    @web.middleware
    async def watch(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.headers.get(REQUEST_ID_HEADER)
        # Random, since a counter would tell outsiders how busy the node is.
        own_id = given if given and _SAFE_ID.fullmatch(given) else f"{getrandbits(64):016x}"
        request_id.set(own_id)
        status, began = CLIENT_LEFT, perf_counter()
        self.in_flight += 1
        try:
            try:
                response = await handler(request)
            except web.HTTPException as redirection:
                status = redirection.status
                redirection.headers[REQUEST_ID_HEADER] = own_id
                raise
            except Exception:
                if request.writer.output_size:  # Too late for another reply.
                    raise
                log.exception("request failed unexpectedly")
                detail = f"The node failed. Its log has the cause, under the request id {own_id}"
                response = json_response(Error(detail=detail), 500)
            status = response.status
            response.headers[REQUEST_ID_HEADER] = own_id
            return response
        finally:
            self.in_flight -= 1
            self._record(request, status, perf_counter() - began)

    def _record(self, request: web.Request, status: int, seconds: float) -> None:
        route = request.match_info.route
        timings = self.timings[route if route.resource is not None else None, status]
        timings.counts[bisect_left(BOUNDS_SECONDS, seconds)] += 1
        timings.seconds += seconds
        if status >= self._logged_from_status and (status != CLIENT_LEFT or not self._logged_from_status):
            fields = {
                "method": request.method,
                "route": name_of(route),
                "status": status,
                "duration_ms": round(seconds * 1000, 1),
                "address": client_address(request, self._settings.trust_forwarded_for),
            }
            log.log(logging.WARNING if status >= 500 else logging.INFO, "request", extra={"fields": fields})
