"""Rules, and a scanner that tries them all in one pass.

Patterns run on RE2, which never backtracks, so no text can make a search slow. Nothing is
compiled until it is needed: most processes see only clean text, or none.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import re2  # type: ignore[import-untyped]


class Rule(NamedTuple):
    """A pattern whose one group, or whole match if it has none, counts when `confirm` agrees."""

    kind: str
    pattern: str
    confirm: Callable[[str], bool] = bool


class Finding(NamedTuple):
    kind: str
    text: str


class Scanner:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._expressions: dict[int, Any] = {}

    def suspects(self, text: str) -> bool:
        """Whether any pattern matches. If not, no line of the text holds a finding."""
        return bool(self._all_patterns.Match(text.encode()))

    def findings(self, text: str) -> Iterator[Finding]:
        """The first confirmed match of each rule, in the order of the rules."""
        encoded = text.encode()
        for index in sorted(self._all_patterns.Match(encoded) or ()):
            rule, expression = self._rules[index], self._expression(index)
            for match in expression.finditer(encoded):
                candidate = match[expression.groups].decode()
                if rule.confirm(candidate):
                    yield Finding(rule.kind, candidate)
                    break

    @cached_property
    def _all_patterns(self) -> Any:
        patterns = re2.Set.SearchSet()
        for rule in self._rules:
            patterns.Add(rule.pattern)
        patterns.Compile()
        return patterns

    def _expression(self, index: int) -> Any:
        if index not in self._expressions:
            self._expressions[index] = re2.compile(self._rules[index].pattern)
        return self._expressions[index]
