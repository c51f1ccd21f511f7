"""cq's relevance and confidence. Confidence is kept in whole hundredths, so that every node agrees on it."""

import cq_schema


def hundredths(confidence: float) -> int:
    return round(confidence * 100)


INITIAL_CONFIDENCE = hundredths(cq_schema.INITIAL_CONFIDENCE)
CONFIRMATION_BOOST = hundredths(cq_schema.CONFIRMATION_BOOST)
FLAG_PENALTY = hundredths(cq_schema.FLAG_PENALTY)
CONFIDENCE_FLOOR = hundredths(cq_schema.CONFIDENCE_FLOOR)
CONFIDENCE_CEILING = hundredths(cq_schema.CONFIDENCE_CEILING)

_DOMAIN_WEIGHT = cq_schema.DOMAIN_WEIGHT
_LANGUAGE_WEIGHT = cq_schema.LANGUAGE_WEIGHT
_FRAMEWORK_WEIGHT = cq_schema.FRAMEWORK_WEIGHT
_PATTERN_WEIGHT = cq_schema.PATTERN_WEIGHT


def clamp(confidence: int) -> int:
    return min(max(confidence, CONFIDENCE_FLOOR), CONFIDENCE_CEILING)


def relevance(jaccard: float, language: bool, framework: bool, pattern: bool) -> float:
    """How well a unit fits a query. The terms are added in cq's order, so the floats are cq's too."""
    return min(
        _DOMAIN_WEIGHT * jaccard
        + _LANGUAGE_WEIGHT * language
        + _FRAMEWORK_WEIGHT * framework
        + _PATTERN_WEIGHT * pattern,
        1.0,
    )


def rank(relevance: float, confidence: int) -> float:
    return relevance * (confidence / 100)
