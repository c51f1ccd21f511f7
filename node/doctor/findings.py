"""What a check reports."""

from enum import StrEnum
from typing import TypedDict


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"  # It works, and someone should look.
    FAULT = "fault"


class Finding(TypedDict):
    check: str
    level: Level
    message: str
    remedy: str | None


def ok(check: str, message: str, advice: str | None = None) -> Finding:
    return Finding(check=check, level=Level.OK, message=message, remedy=advice)


def warning(check: str, message: str, remedy: str) -> Finding:
    return Finding(check=check, level=Level.WARNING, message=message, remedy=remedy)


def fault(check: str, message: str, remedy: str) -> Finding:
    return Finding(check=check, level=Level.FAULT, message=message, remedy=remedy)
