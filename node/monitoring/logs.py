"""The server's log: one event a line, as `key=value` pairs or as JSON.

An exception's message can quote what it was given, be that a token or a unit's text. So only our own
errors and the system's are logged in words. Of the rest, the log has the type and where it was raised.
"""

import json
import logging
import re
import traceback
from contextvars import ContextVar
from typing import Literal

from cqnode.schema.errors import CqnodeError
from cqnode.schema.times import SECOND_MS, rfc3339

Format = Literal["text", "json"]

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_NEEDS_NO_QUOTES = re.compile(r"[\w.:/{}+-]+", re.ASCII)


def _described(error: BaseException) -> dict[str, object]:
    if isinstance(error, CqnodeError):
        return {"error": str(error)}
    cause = f": {error.strerror}" if isinstance(error, OSError) and error.strerror else ""
    frames = traceback.walk_tb(error.__traceback__)
    return {
        "error": type(error).__name__ + cause,
        "stack": [f"{frame.f_globals.get('__name__')}:{line}" for frame, line in frames],
    }


def _as_text(value: object) -> str:
    text = " ".join(value) if isinstance(value, list) else str(value)
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else json.dumps(text)


class EventFormatter(logging.Formatter):
    """An event's own fields are given as `extra={"fields": {...}}`."""

    def __init__(self, format: Format) -> None:
        super().__init__()
        self._format = format

    def format(self, record: logging.LogRecord) -> str:
        event: dict[str, object] = {
            "time": rfc3339(int(record.created * SECOND_MS)),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().partition("\n")[0],  # asyncio goes on to print objects.
        }
        if request := request_id.get():
            event["request_id"] = request
        event |= getattr(record, "fields", {})
        if record.exc_info and record.exc_info[1]:
            event |= _described(record.exc_info[1])
        if self._format == "json":
            return json.dumps(event)
        return " ".join(f"{name}={_as_text(value)}" for name, value in event.items())


def log_to_stderr(format: Format) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(EventFormatter(format))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("cqnode").setLevel(logging.INFO)
    logging.captureWarnings(True)
