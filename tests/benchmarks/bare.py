"""The machine's limit for HTTP in Python: aiohttp on uvloop, answering every request with the same 3.5 KB."""

import sys

import uvloop
from aiohttp import web

BODY = b"x" * 3500


async def answer(request):
    return web.Response(body=BODY, content_type="application/json")


if __name__ == "__main__":
    app = web.Application()
    app.router.add_get("/api/v1/knowledge", answer)
    web.run_app(
        app,
        host="127.0.0.1",
        port=int(sys.argv[1]),
        access_log=None,
        print=None,
        loop=uvloop.new_event_loop(),
    )
