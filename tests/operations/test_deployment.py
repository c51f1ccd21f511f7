"""The files in examples/deploy: nginx for real, and the others as far as they go without their engines."""

import asyncio
import re
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest

from cqnode.node import tls
from cqnode.node.accounts.sessions import MAX_ATTEMPTS_PER_ADDRESS
from cqnode.node.home import Home
from cqnode.node.settings import setting_names, variable_for
from cqnode.sync.audience import Audience
from cqnode.sync.feed import FEED_PATH, Page
from support.commands import environment
from support.engines import OnPostgres
from support.http import Api
from support.lessons import lesson
from support.nodes import free_port
from support.waiting import eventually

DEPLOY = Path(__file__).parents[2] / "examples" / "deploy"
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
_TEMPORARY = "".join(
    f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
)


def start_nginx(folder, port, servers):
    """The example as it stands, but for its port and folders. Gives the process and its certificate."""
    home = Home(folder)
    home.prepare()
    files = tls.keep_own(home, "127.0.0.1", [])
    (folder / "tls").mkdir()
    for made, wanted in zip(files, ("cqnode.crt", "cqnode.key"), strict=True):
        shutil.copy(made, folder / "tls" / wanted)
    (folder / "cqnode-servers.conf").write_text("".join(f"server {url[7:]};\n" for url in servers))
    example = re.sub("/etc/nginx|/var/log/nginx", str(folder), (DEPLOY / "nginx.conf").read_text())
    example = example.replace("listen 443", f"listen 127.0.0.1:{port}")
    main = f"daemon off; master_process off; pid pid; events {{}} http {{ {_TEMPORARY}\n{example} }}"
    (folder / "nginx.conf").write_text(main)
    return subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]), files.certificate


@pytest.fixture
async def proxied(start_site, postgres, tmp_path):
    """Two servers behind nginx, and an agent that calls through it."""
    port = free_port()
    url, ports = f"https://127.0.0.1:{port}", (free_port(), free_port())
    settings = {"on": OnPostgres(postgres), "public_url": url, "trust_forwarded_for": True}
    first = await start_site("acme", port=ports[0], **settings)
    second = await start_site("second", like=first, port=ports[1], **settings)
    nginx, certificate = start_nginx(tmp_path / "nginx", port, [f"http://127.0.0.1:{one}" for one in ports])
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=certificate))
    try:
        async with aiohttp.ClientSession(connector=connector) as session:
            await eventually(lambda: (tmp_path / "nginx" / "pid").exists())
            agent = Api(session, url, first.agent.token)
            yield agent, agent.using(first.admin.token), first, second
    finally:
        nginx.kill()
        nginx.wait()


@pytest.mark.skipif(not NGINX, reason="needs nginx: apt-get install nginx-light")
async def test_nginx_carries_the_api_long_polls_and_mcp_and_outlives_a_server(proxied, tmp_path):
    agent, admin, first, second = proxied
    async with agent.session.get(f"{agent.url}/.well-known/cq-node.json") as response:
        assert (await response.json())["api_base_url"] == f"{agent.url}/api/v1"
        assert response.headers["X-Request-Id"] in await eventually((tmp_path / "nginx/cqnode.log").read_text)
    assert "detail" in (await agent.post("/knowledge", lesson(detail="x" * 1_500_000))).json

    unit_id = await agent.propose(lesson(domains=["zebras"]))
    held = await first.node.store.read.records.page(0, Audience.ORGANISATION, [first.org], [])
    asked = {"organisations": [first.org], "cursor": held[-1].cursor, "wait_seconds": 50}
    waiting = asyncio.create_task(agent.post(FEED_PATH, asked))
    assert not (await asyncio.wait([waiting], timeout=0.2))[0]
    await admin.decide(unit_id, "approve")
    assert len(Page.read((await waiting).body).lines) == 1

    for one in (first, second):
        await one.node.store.catch_up()
    call = {"name": "query", "arguments": {"domains": ["zebras"]}}
    for _ in range(2):  # One reaches each server.
        async with agent.session.post(
            f"{agent.url}/mcp",
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
            headers={
                "Authorization": f"Bearer {agent.token}",
                "Accept": "application/json, text/event-stream",
            },
        ) as response:
            assert unit_id in await response.text()

    await first.stop()
    for _ in range(4):
        assert await agent.found("zebras") == [unit_id]
        await agent.propose()
    assert "zebras" not in (tmp_path / "nginx/cqnode.log").read_text()


async def test_behind_a_proxy_callers_are_throttled_by_the_address_that_it_reports(start_site):
    site = await start_site("acme", trust_forwarded_for=True)

    async def guess(forwarded):
        body, headers = {"username": "admin", "password": "no"}, {"X-Forwarded-For": forwarded}
        return (await site.anonymous.post("/auth/login", body, headers=headers)).status

    claims = (f"198.51.100.{number}, 192.0.2.1" for number in range(MAX_ATTEMPTS_PER_ADDRESS + 1))
    assert 429 in await asyncio.gather(*map(guess, claims))
    assert await guess("192.0.2.2") == 401


def test_every_variable_that_the_files_set_is_a_setting():
    used = set(
        re.findall(r"CQNODE_\w+", "".join(path.read_text() for path in DEPLOY.iterdir() if path.is_file()))
    )
    assert "CQNODE_DATABASE_URL" in used
    assert used <= {"CQNODE_HOME", *map(variable_for, setting_names())}


async def test_the_images_health_check_follows_the_node(site):
    async def check():
        env = environment(CQNODE_PORT=site.settings["port"])
        command = sys.executable, DEPLOY / "healthcheck.py"
        return await (
            await asyncio.create_subprocess_exec(*command, env=env, stderr=subprocess.DEVNULL)
        ).wait()

    assert await check() == 0
    await site.stop()
    assert await check() == 1
