"""A laptop keeps working on a plane, and loses nothing.

Run it with `python examples/offline.py`, where cqnode is installed.
It works in a temporary folder, on loopback, and stops its node when it ends.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

CQNODE = Path(sys.executable).with_name("cqnode")
# Your own node and key, if you have them set, stay out of this.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("CQ_", "CQNODE_"))}


def cqnode(home, line, quietly=False, **variables):
    command = [CQNODE, *shlex.split(line), "--home", home]
    if not quietly:
        print(f"[{home.name}] cqnode {line}", flush=True)
    printed = subprocess.check_output(
        command, stdin=subprocess.DEVNULL, env=ENVIRONMENT | variables, text=True
    )
    if not quietly:
        print(printed.strip(), end="\n\n", flush=True)
    return printed.strip()


def propose(home, summary, detail, action):
    line = f'propose --domain sqlite --summary "{summary}" --detail "{detail}" --action "{action}"'
    return cqnode(home, line).removeprefix("Proposed: ")


@contextmanager
def serving(home, port="0"):
    command = [CQNODE, "serve", "--home", home, "--name", home.name, "--port", port]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=ENVIRONMENT, text=True) as server:
        try:
            yield next(found[1] for line in server.stderr if (found := re.search(r"serving at (\S+),", line)))
        finally:
            server.terminate()


with tempfile.TemporaryDirectory() as folder:
    acme, laptop = Path(folder, "acme"), Path(folder, "laptop")

    print("# At the office\n")
    with serving(acme) as url:
        known = propose(
            acme, "SQLite gives up on a locked database", "Its default wait is 0.", "Set busy_timeout."
        )
        cqnode(acme, f"review approve {known}")
        cqnode(acme, "user add traveller", quietly=True)
        key = cqnode(acme, "key create traveller --name laptop --ttl 1h", quietly=True)
        cqnode(laptop, f"connect {url}", CQ_API_KEY=key)

    print("# On the plane\n")
    cqnode(laptop, 'query --text "OperationalError: database is locked"')
    cqnode(laptop, f"confirm {known}")
    learned = propose(
        laptop, "VACUUM fails inside a transaction", "Python opens one implicitly.", "Commit first."
    )
    cqnode(laptop, "status")

    print("# After landing\n")
    with serving(acme, port=url.rpartition(":")[2]):
        cqnode(laptop, "sync")
        cqnode(acme, f"review approve {learned}")
        cqnode(laptop, "sync")
        cqnode(laptop, "query --domain sqlite")
