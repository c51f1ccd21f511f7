"""The templates. This module is imported at the first page view, to keep the server's start short."""

import shlex
from datetime import datetime
from pathlib import Path

import jinja2
from markupsafe import Markup

from cqnode.node.accounts.api_keys import key_state
from cqnode.node.console import prose
from cqnode.node.console.assets import asset_path
from cqnode.node.console.visit import link
from cqnode.node.guardrails.hidden import reveal
from cqnode.node.guardrails.warnings import warnings_for
from cqnode.schema.lessons import Content
from cqnode.schema.replies import PROVENANCE_KEY, KnowledgeUnit
from cqnode.schema.times import DAY_MS, HOUR_MS, MINUTE_MS, now_ms, to_ms

_SPANS = [("year", 365 * DAY_MS), ("day", DAY_MS), ("hour", HOUR_MS), ("minute", MINUTE_MS)]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _from_now(moment: str) -> str:
    ahead = to_ms(datetime.fromisoformat(moment)) - now_ms()
    for noun, length in _SPANS:
        if abs(ahead) >= length:
            span = counted(round(abs(ahead) / length), noun)
            return f"in {span}" if ahead > 0 else f"{span} ago"
    return "just now"


def _content(unit: KnowledgeUnit) -> Content:
    return Content.model_validate(unit)


def _own_extensions(unit: KnowledgeUnit) -> dict[str, object]:
    return {key: value for key, value in unit.get("extensions", {}).items() if key != PROVENANCE_KEY}


def _visible(value: object) -> object:
    """Escaping keeps users' text from being markup. This keeps it from hiding or reordering anything."""
    return reveal(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    finalize=_visible,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.globals |= {"asset_path": asset_path, "link": link, "PROVENANCE_KEY": PROVENANCE_KEY}
_ENVIRONMENT.filters |= {
    "action_blocks": prose.action_blocks,
    "blocks": prose.blocks,
    "spans": prose.spans,
    "counted": counted,
    "fingerprint": lambda unit: _content(unit).fingerprint(),
    "own_extensions": _own_extensions,
    "warnings": lambda unit, extensions: warnings_for(
        _content(unit).model_dump() | {"extensions": extensions}
    ),
    "from_now": _from_now,
    "key_state": key_state,
    "number": "{:,}".format,
    "percent": "{:.0%}".format,
    "shell_word": shlex.quote,
}


def render(template: str, **values: object) -> str:
    return _ENVIRONMENT.get_template(template).render(values)
