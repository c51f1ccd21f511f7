"""Coverage-guided fuzzing of one parser, or of "bundle" or "token". It needs `pip install atheris`.

PYTHONPATH=tests python tests/hardening/fuzz.py "import file" -max_total_time=60
"""

import asyncio
import io
import json
import random
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import atheris

with atheris.instrument_imports(include=["cqnode"]):
    from cqnode.node.accounts.api_keys import KeyRequest, create_key
    from cqnode.node.accounts.caller import OPERATOR, Role, Scope
    from cqnode.node.accounts.users import add_user
    from cqnode.node.federation.bundles import import_bundle
    from cqnode.node.federation.founding import found
    from cqnode.node.home import Home
    from cqnode.node.node import Node
    from cqnode.schema.errors import Invalid, Unauthenticated
    from support.homes import rule
    from support.mutations import mutated
    from support.parsers import PARSERS, Parser
    from support.signers import Organisation, line


def mutate(data, max_size, seed):
    dice = random.Random(seed)
    return atheris.Mutate(data, max_size) if dice.random() < 0.6 else mutated(dice, data)[:max_size]


async def parsers_on(node, run):
    """Those that read the database as they go."""
    await found(node)
    await add_user(node, OPERATOR, "agent", Role.MEMBER, None)
    token = (await create_key(node, OPERATOR, "agent", KeyRequest(name="test", ttl="1d")))["token"].encode()
    partner = Organisation("partner")
    await rule(SimpleNamespace(node=node), partner.org, "trust")
    heading = json.dumps({"cqnode_bundle": 1, "organisation": partner.org}).encode()
    bundle = b"\n".join([heading, line(partner.certificate), line(partner.unit()), b'{"records":2}'])

    def read_token(data):
        run(node.authenticator.caller(data.decode(errors="surrogateescape"), [Scope.KEY]))
        assert data == token

    def read_bundle(data):
        run(import_bundle(node, OPERATOR, io.BytesIO(data), "fuzzed"))

    return {
        "token": Parser(read_token, Unauthenticated, [token]),
        "bundle": Parser(read_bundle, Invalid, [bundle]),
    }


if __name__ == "__main__":
    program, name, *options = sys.argv
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as corpus:
        run = asyncio.new_event_loop().run_until_complete
        opening = Node.open(Home(Path(home)))  # Never closed, since atheris ends the process.
        parser = PARSERS.get(name) or run(parsers_on(run(opening.__aenter__()), run))[name]
        for number, sample in enumerate(parser.samples):
            Path(corpus, str(number)).write_bytes(sample)
        limits = ["-timeout=10", "-rss_limit_mb=512", "-max_len=20000"]
        atheris.Setup([program, *limits, *options, corpus], parser.takes, custom_mutator=mutate)
        atheris.Fuzz()
