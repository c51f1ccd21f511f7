"""The home folder's modes, and the room left on its disk."""

import os
import shlex
import shutil

from cqnode.node.doctor.findings import Finding, fault, ok, warning
from cqnode.node.node import Node

LOW_DISK_BYTES = 256 * 1024 * 1024


async def check_modes(node: Node) -> list[Finding]:
    if os.name != "posix":
        return []
    home = node.home
    secret = [home.path, home.connection, *home.path.glob(f"{home.database.name}*"), *home.keys.glob("*")]
    findings = [
        fault(
            "files",
            f"Other users may read or change {path}",
            f"chmod {700 if path.is_dir() else 600} {shlex.quote(str(path))}",
        )
        for path in secret
        if path.exists() and path.stat().st_mode & 0o077
    ]
    return findings or [ok("files", f"{home.path} is private to its owner")]


async def check_disk(node: Node) -> list[Finding]:
    free = shutil.disk_usage(node.home.path).free
    message = f"{free // 2**20:,} MiB are free"
    if free < LOW_DISK_BYTES:
        return [warning("disk", f"Only {message}", "Free some space. On a full disk, writes are refused")]
    return [ok("disk", message)]
