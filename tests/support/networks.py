"""Two hosts on one cable, as network namespaces. Nothing in them can reach this machine's networks."""

import asyncio
import secrets
import subprocess

from support.commands import COMMAND, Result, environment


def _ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True)


def can_make_namespaces():
    name = f"cq{secrets.token_hex(4)}"
    try:
        _ip("netns", "add", name)
    except OSError, subprocess.CalledProcessError:
        return False
    _ip("netns", "delete", name)
    return True


class Host:
    def __init__(self):
        self.name = f"cq{secrets.token_hex(4)}"
        self.prefix = ("ip", "netns", "exec", self.name)
        _ip("netns", "add", self.name)
        self.ip("link", "set", "lo", "up")

    def ip(self, *arguments):
        _ip("-n", self.name, *arguments)

    def connect(self, other):
        self.ip("link", "add", "eth0", "type", "veth", "peer", "name", "eth0", "netns", other.name)

    def move_to(self, address):
        self.address = address
        self.ip("address", "flush", "dev", "eth0")
        self.ip("address", "add", f"{address}/24", "dev", "eth0")
        self.plug("up")

    def plug(self, state):
        self.ip("link", "set", "eth0", state)

    async def run(self, *command, code=0, **variables):
        process = await asyncio.create_subprocess_exec(
            *self.prefix,
            *map(str, command),
            env=environment(**variables),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        out, err = await process.communicate()
        result = Result(process.returncode, out.decode(), err.decode())
        assert code in (None, result.code), result
        return result

    async def cqnode(self, home, *arguments, **options):
        return await self.run(COMMAND, *arguments, CQNODE_HOME=home, **options)

    def remove(self):
        _ip("netns", "delete", self.name)
