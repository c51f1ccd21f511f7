"""Cursor's hook: remembers a conversation's last failed tool call, and reports it when the agent stops.

It never opens the store or the network, and no input makes it fail.
"""

import json
import re
import time
from pathlib import Path
from typing import Any, BinaryIO

from cqnode.node.files import write_atomically

# Each mode, and Cursor's name for its event.
EVENTS = {
    "session-start": "sessionStart",
    "post-tool-use": "postToolUse",
    "post-tool-use-failure": "postToolUseFailure",
    "stop": "stop",
}

_MAX_INPUT_BYTES = 1 << 20
_MAX_CHARACTERS = 200
_KEEP_SECONDS = 24 * 3600
_TELLING_INPUTS = {
    "Shell": ["command"],
    "Bash": ["command"],
    "Edit": ["file_path"],
    "Read": ["file_path"],
    "Write": ["path", "content"],
}
_REMINDER = "If the cause of this failure is not plain, query cq with the error as `text` before you retry."


def handle(mode: str, stdin: BinaryIO, state_dir: Path) -> str:
    """Act on one event, and return what to print."""
    event = _read_object(stdin)
    conversation = re.sub(r"[^A-Za-z0-9_-]", "_", _text(event, "conversation_id")).strip("_")
    record = state_dir / f"{conversation[:_MAX_CHARACTERS] or 'session'}-failure.json"
    match mode:
        case "session-start":
            _sweep(state_dir)
        case "post-tool-use-failure":
            return _remember(event, record)
        case "stop" if record.exists():
            return _recall(record)
    return ""


def _sweep(state_dir: Path) -> None:
    for record in state_dir.glob("*-failure.json"):
        if time.time() - record.lstat().st_mtime > _KEEP_SECONDS:
            record.unlink(missing_ok=True)


def _remember(event: dict[str, Any], record: Path) -> str:
    tool, error = _text(event, "tool_name"), _text(event, "error_message")
    if event.get("is_interrupt") or not (tool or error):
        return ""
    failure = {
        "tool_name": tool,
        "input": _shorten(_describe(tool, event.get("tool_input"))),
        "error": _shorten(error),
    }
    record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(record, json.dumps(failure).encode())
    return json.dumps({"additional_context": _REMINDER})


def _recall(record: Path) -> str:
    with record.open("rb") as stream:
        failure = _read_object(stream)
    record.unlink(missing_ok=True)
    if not failure:
        return ""
    tool, error, given = (_text(failure, key) for key in ("tool_name", "error", "input"))
    return f"cq: previous tool {tool} failed: {error}\n  input: {given}"


def _describe(tool: str, given: object) -> str:
    fields = given if isinstance(given, dict) else {}
    telling = [_text(fields, key) for key in _TELLING_INPUTS.get(tool, [])]
    if any(telling):
        return ": ".join(filter(None, telling))
    try:
        return json.dumps(given, ensure_ascii=False) if given else ""
    except RecursionError:  # JSON is read to a greater depth than it is written.
        return ""


def _read_object(stream: BinaryIO) -> dict[str, Any]:
    """The JSON object in the stream. Anything else, or too much, counts as an empty one."""
    data = stream.read(_MAX_INPUT_BYTES + 1)
    try:
        value = json.loads(data) if len(data) <= _MAX_INPUT_BYTES else None
    except ValueError, RecursionError:
        return {}
    return value if isinstance(value, dict) else {}


def _text(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key)
    # JSON can spell half a surrogate pair, which cannot be printed.
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def _shorten(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}…"
