"""`audit.log`: one JSON line for each MCP tool call. It holds names and ids, never a lesson or a query."""

import contextlib
import os
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal, TypedDict

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from cqnode.node.agent.policy import McpSettings
from cqnode.node.home import Home

_RECENT_CALLS = 20


class Call(TypedDict):
    timestamp: str
    traceId: str
    tool: str
    capability: str
    decision: Literal["allowed", "denied"]
    reason: str
    policyName: str
    decisionBasis: list[str]
    account: str
    unitIds: list[str]
    outcome: Literal["ok", "error", "refused"]


class Totals(TypedDict):
    allowed: int
    denied: int


class Summary(Totals):
    total: int
    byPolicyName: dict[str, Totals]
    byTool: dict[str, Totals]
    recentTraceIds: list[str]  # Newest first, as is `recentCalls`.
    recentCalls: list[Call]
    unreadableLines: int


def log_path(home: Home, age: int = 0) -> Path:
    return home.path / (f"audit.log.{age}" if age else "audit.log")


def open_log(home: Home, settings: McpSettings) -> BinaryIO:
    """Unbuffered and appending, so that lines from several processes never mix."""
    if _is_full(home, settings):
        _rotate(home, settings)
    return open(log_path(home), "ab", buffering=0, opener=partial(os.open, mode=0o600))


def append(log: BinaryIO, call: Call) -> None:
    log.write(to_json(call) + b"\n")


def _is_full(home: Home, settings: McpSettings) -> bool:
    try:
        return log_path(home).stat().st_size >= settings.audit_max_bytes
    except FileNotFoundError:
        return False


def _rotate(home: Home, settings: McpSettings) -> None:
    from filelock import FileLock, Timeout

    # Another process may be rotating it or, on Windows, have it open. The next call tries again.
    with contextlib.suppress(Timeout, PermissionError), FileLock(home.path / "audit.lock", blocking=False):
        if _is_full(home, settings):
            for age in reversed(range(settings.audit_backups)):
                with contextlib.suppress(FileNotFoundError):
                    log_path(home, age).replace(log_path(home, age + 1))


def _lines(home: Home) -> Iterator[bytes]:
    """Oldest first."""
    ages = [int(path.suffix[1:]) for path in home.path.glob("audit.log.*") if path.suffix[1:].isdecimal()]
    for age in sorted([0, *ages], reverse=True):
        with contextlib.suppress(FileNotFoundError), log_path(home, age).open("rb") as log:
            yield from filter(bytes.strip, log)


def _totals(counts: Counter[str]) -> Totals:
    return Totals(allowed=counts["allowed"], denied=counts["denied"])


def summarise(home: Home) -> Summary:
    """It reads the log and its backups whole, so a server should call it in a thread."""
    read = TypeAdapter(Call).validate_json
    by_policy: dict[str, Counter[str]] = defaultdict(Counter)
    by_tool: dict[str, Counter[str]] = defaultdict(Counter)
    recent: deque[Call] = deque(maxlen=_RECENT_CALLS)
    unreadable = 0
    for line in _lines(home):
        try:
            call = read(line)
        except ValidationError:
            unreadable += 1
        else:
            by_policy[call["policyName"]][call["decision"]] += 1
            by_tool[call["tool"]][call["decision"]] += 1
            recent.appendleft(call)
    overall = sum(by_policy.values(), Counter[str]())
    return Summary(
        **_totals(overall),
        total=overall.total(),
        byPolicyName={name: _totals(counts) for name, counts in sorted(by_policy.items())},
        byTool={name: _totals(counts) for name, counts in sorted(by_tool.items())},
        recentTraceIds=[call["traceId"] for call in recent],
        recentCalls=list(recent),
        unreadableLines=unreadable,
    )
