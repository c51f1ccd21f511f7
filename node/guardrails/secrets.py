"""Refusing a document that holds a secret. Nothing returned or raised here contains one."""

from cqnode.node.guardrails.fields import Document, FieldPath, all_text, fields_of
from cqnode.node.guardrails.hidden import reveal, undisguise
from cqnode.node.guardrails.matching import Scanner
from cqnode.node.guardrails.secret_rules import RULES
from cqnode.schema.errors import Invalid

_SCANNER = Scanner(RULES)
_MAX_NAMED_KEY_LENGTH = 64


def refuse_secrets(document: Document) -> None:
    """Raise `Invalid` for the first field that holds a secret."""
    fields = fields_of(document)
    if not may_hold_secret(undisguise(all_text(fields))):
        return
    for path, text in fields:
        if kind := secret_kind(text):
            raise Invalid(
                f"{field_name(path)} appears to hold a secret ({kind}). "
                "Replace it with a placeholder such as <REDACTED>, and revoke it if it is real."
            )


def may_hold_secret(undisguised: str) -> bool:
    """A quick test that never misses, though it cannot tell a placeholder from the real thing."""
    return _SCANNER.suspects(undisguised)


def secret_kind(text: str) -> str | None:
    """What sort of secret the text holds, if any."""
    return next((finding.kind for finding in _SCANNER.findings(undisguise(text))), None)


def field_name(path: FieldPath) -> str:
    """The dotted path, safe to show and to log even when one of its keys is itself a secret."""
    return ".".join(_step_name(str(step)) for step in path)


def _step_name(step: str) -> str:
    return "<key>" if len(step) > _MAX_NAMED_KEY_LENGTH or secret_kind(step) else reveal(step)
