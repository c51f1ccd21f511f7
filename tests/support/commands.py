"""The `cqnode` command, in processes of its own."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from support.waiting import eventually

COMMAND = str(Path(sys.executable).with_name("cqnode"))


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def environment(**more):
    """Without the developer's own cq settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("CQ_", "CQNODE_"))}
    return kept | {"CQNODE_MDNS": "false"} | {name: str(value) for name, value in more.items()}


async def cqnode(home, *arguments, stdin="", env=None, code=0):
    """`code` is the exit status expected, or None for any."""
    process = await asyncio.create_subprocess_exec(
        COMMAND,
        *map(str, arguments),
        env=environment(CQNODE_HOME=home, **(env or {})),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    out, err = await process.communicate(stdin.encode() if isinstance(stdin, str) else stdin)
    result = Result(process.returncode, out.decode(), err.decode())
    assert "Traceback" not in result.err, result.err
    assert code in (None, result.code), result
    return result


class Server:
    """`cqnode serve`. `prefix` goes before the command, as `ip netns exec NAME` would."""

    def __init__(self, home, *arguments, env=None, prefix=()):
        self.home = home
        self._log = home.with_suffix(".log")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*prefix, COMMAND, "serve", *map(str, arguments)],
                env=environment(**{"CQNODE_HOME": home, "CQNODE_PORT": 0} | (env or {})),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def log(self):
        return self._log.read_text(encoding="utf-8")

    async def ready(self):
        def announced():
            assert self.process.poll() is None, self.log
            return re.search(r"serving at (\S+),", self.log)

        self.url = (await eventually(announced))[1]
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()
