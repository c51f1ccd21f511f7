import asyncio
import json

import pytest
from click.testing import CliRunner

from cqnode.node.cli.main import cli
from support.commands import Result
from support.cq_server import CqServer


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    """Rejects files are written there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CQ_API_KEY_PEPPER", raising=False)


@pytest.fixture
def run(tmp_path):
    """A command in this process, on a running site or in the home folder of that name."""

    async def run(where, *arguments, code=0, env=None):
        home = tmp_path / where if isinstance(where, str) else where.home
        arguments = [*map(str, arguments), "--home", str(home)]
        done = await asyncio.to_thread(CliRunner().invoke, cli, arguments, env=env, catch_exceptions=False)
        result = Result(min(done.exit_code, 1), done.stdout, done.stderr)
        assert result.code == code, result
        if not isinstance(where, str):
            await where.node.store.catch_up()
        return result

    return run


@pytest.fixture
def exported(run):
    async def exported(where, *options):
        return [json.loads(line) for line in (await run(where, "export", *options)).out.split("\n")[:-1]]

    return exported


@pytest.fixture
def old():
    return CqServer()
