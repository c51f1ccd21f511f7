"""Two organisations share lessons, and cq's own client reads them.

Run it with `python examples/two_organisations.py`, where cqnode and cq-sdk are installed.
It works in a temporary folder, on loopback, and stops both nodes when it ends.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import cq

CQNODE = Path(sys.executable).with_name("cqnode")
HERE = Path(__file__).parent


def cqnode(home, *arguments):
    print(
        f"[{home.name}] cqnode",
        *(re.sub(r"^cqinvite.*", "INVITE", str(part)) for part in arguments),
        flush=True,
    )
    return subprocess.check_output(
        [CQNODE, *arguments, "--home", home], stdin=subprocess.DEVNULL, text=True
    ).strip()


@contextmanager
def serve(home):
    command = [CQNODE, "serve", "--home", home, "--name", home.name, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[1] for line in server.stderr if (found := re.search(r"serving at (\S+),", line)))
        finally:
            server.terminate()


@contextmanager
def agent(home, url):
    """cq's client needs only the node's URL and a key."""
    cqnode(home, "user", "add", "agent")
    os.environ["CQ_API_KEY"] = cqnode(home, "key", "create", "agent", "--name", "example", "--ttl", "1h")
    with cq.Client(addr=url, local_db_path=home.with_suffix(".db")) as client:
        yield client


def once(check):
    """Nodes sync in the background, usually within a tenth of a second."""
    deadline = time.monotonic() + 60
    while not (result := check()):
        if time.monotonic() > deadline:
            sys.exit("The nodes did not sync")
        time.sleep(0.1)
    return result


def story(folder):
    acme, globex = folder / "acme", folder / "globex"
    with serve(acme) as acme_url, serve(globex) as globex_url:
        print(cqnode(acme, "import", HERE / "private-lessons.jsonl", "--approve"))
        print(cqnode(acme, "import", HERE / "lessons.jsonl", "--publish"))
        print(cqnode(globex, "peer", "join", cqnode(acme, "peer", "invite")))

        with agent(acme, acme_url) as at_acme, agent(globex, globex_url) as at_globex:
            units = once(lambda: at_globex.query(["sqlite"]).units)
            for unit in units:
                origin = unit.extensions["cqnode:provenance"]["origin"]
                print(f"Globex reads, from {origin}: {unit.insight.summary}")
            print(f"Acme sees {len(at_acme.query(['sqlite']).units)} such lessons, and Globex {len(units)}")

            best = units[0]
            at_globex.confirm(best.id, tier=best.tier)
            [raised] = once(
                lambda: [u for u in at_acme.query(["sqlite"]).units if u.evidence.confirmations > 1]
            )
            print(f"Globex confirmed it, so its confidence at Acme is {raised.evidence.confidence}")
            print("It came through", json.loads(cqnode(globex, "provenance", best.id, "--json"))["via"])

            print(cqnode(acme, "retract", best.id))
            once(lambda: best.id not in [unit.id for unit in at_globex.query(["sqlite"]).units])
            print("Acme retracted it, and it is gone from Globex")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["XDG_CACHE_HOME"] = temporary  # Where cq's client remembers the nodes that it found.
        story(Path(temporary))
