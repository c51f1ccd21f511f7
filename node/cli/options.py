"""Options that are accepted before or after a subcommand. Their values are in `click.Context.meta`."""

import re
from pathlib import Path
from typing import Any

import click

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = r"([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h)"


def _seconds(text: str) -> float | None:
    """A duration as Go writes it, such as `1m30s`. Zero asks for the default."""
    written = f"{text}s" if text.isdecimal() else text
    if not re.fullmatch(f"(?:{_PART})+", written):
        raise ValueError(f"{text[:32]!r} is not a duration. Write one such as 500ms, 10s or 1m30s")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, written)) or None


def remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value is not None:
        context.meta[str(option.name)] = value


def _home_beside(context: click.Context, _: click.Parameter, path: str | None) -> None:
    if path:
        context.meta.setdefault("home", Path(f"{path}.cqnode"))


def _shared(name: str, metavar: str, purpose: str, **more: Any) -> click.Option:
    more.setdefault("callback", remember)
    return click.Option([name], metavar=metavar, help=purpose, expose_value=False, **more)


HOME = _shared(
    "--home",
    "FOLDER",
    "The home folder. Default: CQNODE_HOME, else the platform's data folder.",
    type=click.Path(file_okay=False, path_type=Path),
)
CQ_OPTIONS = [
    _shared("--addr", "URL", "The node. Default: CQ_ADDR, else the one that `connect` saved."),
    _shared("--api-key", "KEY", "Default: CQ_API_KEY, which other users cannot see in the process list."),
    _shared("--timeout", "DURATION", "How long to wait for the node. Default: CQ_TIMEOUT.", type=_seconds),
    _shared(
        "--db-path", "PATH", "Use the home PATH.cqnode. Default: CQ_LOCAL_DB_PATH.", callback=_home_beside
    ),
]
