"""Warnings for a reviewer, and the few that hold back a partner's unit."""

from collections.abc import Iterator
from typing import NamedTuple

from cqnode.node.guardrails.fields import Document, all_text, fields_of
from cqnode.node.guardrails.hidden import first_hidden, reveal, undisguise
from cqnode.node.guardrails.matching import Scanner
from cqnode.node.guardrails.secrets import field_name, may_hold_secret, secret_kind
from cqnode.node.guardrails.warning_rules import INSTRUCTION_RULES, RULES, Kind

_EVERY_RULE = Scanner(RULES)
_INSTRUCTION_RULES = Scanner(INSTRUCTION_RULES)
_EXCERPT_LENGTH = 120
_LEAD_IN_LENGTH = 30


class UnitWarning(NamedTuple):
    kind: Kind
    field: str
    excerpt: str
    """Empty when the field holds a secret, which any excerpt might overlap."""


def warnings_for(document: Document) -> list[UnitWarning]:
    """One warning for each kind in each field, in the order of the fields."""
    return list(_warnings(document, _EVERY_RULE))


def needs_review(document: Document) -> bool:
    """Whether the document holds a secret, hidden characters or text addressed to the agent."""
    return any(_warnings(document, _INSTRUCTION_RULES))


def _warnings(document: Document, scanner: Scanner) -> Iterator[UnitWarning]:
    fields = fields_of(document)
    whole = all_text(fields)
    plain = undisguise(whole)
    if not (scanner.suspects(plain) or may_hold_secret(plain) or first_hidden(whole) is not None):
        return
    for path, text in fields:
        excerpts = _excerpts(text, scanner)
        if secret_kind(text):
            excerpts = dict.fromkeys([Kind.SECRET, *excerpts], "")
        for kind, excerpt in excerpts.items():
            yield UnitWarning(kind, field_name(path), " ".join(excerpt.split()))


def _excerpts(text: str, scanner: Scanner) -> dict[Kind, str]:
    excerpts = {}
    if (position := first_hidden(text)) is not None:
        start = max(0, position - _LEAD_IN_LENGTH)
        excerpts[Kind.HIDDEN_CHARACTERS] = reveal(text[start : start + _EXCERPT_LENGTH])
    for finding in scanner.findings(undisguise(text)):
        excerpts.setdefault(Kind(finding.kind), finding.text[:_EXCERPT_LENGTH])
    return excerpts
