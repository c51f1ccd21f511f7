"""The client for code without an event loop, and the example and the docs that use it."""

import inspect
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cqnode.node.client import AsyncClient, Client
from cqnode.schema.errors import Invalid
from support.commands import environment
from support.laptops import draft

ROOT = Path(__file__).parents[2]


def test_any_thread_may_call_it_while_it_is_open(home):
    with Client(home) as client, ThreadPoolExecutor(4) as threads:
        ids = {answer.value.unit["id"] for answer in threads.map(client.propose, [draft() for _ in range(8)])}
        assert {unit["id"] for unit in client.query(["testing"], limit=50).value} == ids
        with pytest.raises(Invalid, match="domains"):
            client.query("testing")
    with pytest.raises(RuntimeError, match="not open"):
        client.status()


def test_it_has_every_method_of_the_async_client_and_the_docs_list_them():
    methods = [
        name for name, _ in inspect.getmembers(AsyncClient, inspect.iscoroutinefunction) if name[0] != "_"
    ]
    page = (ROOT / "docs/client.md").read_text(encoding="utf-8")
    for name in methods:
        assert inspect.signature(getattr(Client, name)) == inspect.signature(getattr(AsyncClient, name))
        assert f"`{name}(" in page


def python(*arguments, home):
    command, env = [sys.executable, *map(str, arguments)], environment(CQNODE_HOME=home)
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_docs_examples_run(home):
    code = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/client.md").read_text(encoding="utf-8"), re.DOTALL
    )
    assert python("-c", "\n".join(code), home=home).count("Commit before VACUUM.") == 2


def test_the_offline_story(home):
    told = python(ROOT / "examples/offline.py", home=home)
    on_the_plane, landed = told.split("# After landing")
    assert (
        "Outbox: 2 queued" in on_the_plane
        and "Action: Set busy_timeout" in on_the_plane.split("# On the plane")[1]
    )
    assert "Pushed 1 unit(s) to remote.\nSent 1 vote(s)." in landed
    assert "1 proposal(s) were approved." in landed and "(60%)" in landed
