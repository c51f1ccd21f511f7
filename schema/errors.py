"""Failures, sorted by who must act. Each edge (HTTP, CLI, MCP) turns them into its own form once."""

from typing import Literal

from pydantic import ValidationError


class CqnodeError(Exception):
    """A failure whose message names the cause and, where there is one, the remedy."""


class Invalid(CqnodeError):
    """The caller must change the input."""


class Unauthenticated(CqnodeError):
    """The caller must present a valid credential. `lapse` says what became of a genuine one."""

    def __init__(self, message: str, lapse: Literal["expired", "revoked"] | None = None) -> None:
        super().__init__(message)
        self.lapse = lapse


class Forbidden(CqnodeError):
    """The caller is known, and may not do this."""


class NotFound(CqnodeError):
    """The thing does not exist, or the caller may not see it."""


class Conflict(CqnodeError):
    """The thing is not in a state that allows this."""


class Throttled(CqnodeError):
    """The caller must wait."""

    def __init__(self, message: str, retry_after_seconds: int) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class Unavailable(CqnodeError):
    """This node cannot do it now. Nothing was changed, and trying again is safe."""


class RemoteError(CqnodeError):
    """Another node could not be reached, refused, or did not answer as the protocol says."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def explain(error: ValidationError) -> str:
    """Name the first few faulty fields on one line, without repeating their values."""
    faults = []
    for fault in error.errors(include_input=False, include_url=False)[:3]:
        field = ".".join(str(part)[:64] for part in fault["loc"])
        cause = fault["msg"].removeprefix("Value error, ")[:200]
        faults.append(f"{field}: {cause}" if field else cause)
    return "; ".join(faults)
