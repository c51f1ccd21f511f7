"""Run the benchmarks in turn. Each also runs alone, with more options.

It needs Linux, wrk and chromium, and takes about half an hour.
"""

import argparse
import subprocess
import sys

from harness import HERE, row


def plan(options):
    size = ["--units", str(options.units)]
    engine = ["--postgres"] if options.postgres else []
    peer = ["--peer", options.peer, "--peer-login", options.peer_login] if options.peer else []
    return {
        "node": [*size, *engine, *peer],
        "federation": [],
        "laptop": size,
        "console": [*size, *engine],
        "store": [*size, *engine],
        "shapes": [*size, *engine, "--pending", str(options.units)],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=100_000)
    parser.add_argument("--postgres", action="store_true", help="use a PostgreSQL that it starts itself")
    parser.add_argument("--peer", metavar="URL", help="an empty cq server of yours, to measure too")
    parser.add_argument("--peer-login", metavar="USER:PASSWORD", help="an account on it")
    options = parser.parse_args()
    if options.peer and not options.peer_login:
        parser.error("--peer needs --peer-login")
    for name, arguments in plan(options).items():
        row(f"== {name}", "ours", "baseline", "ratio")
        subprocess.run([sys.executable, HERE / f"{name}.py", *arguments], check=True)
        print()
