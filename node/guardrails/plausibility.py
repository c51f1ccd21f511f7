"""Whether a value in a secret's place is a real one, or a placeholder, a hash, an example or code."""

import re
from base64 import b64decode
from itertools import pairwise

_MARKERS = (
    "example", "sample", "placeholder", "redacted", "dummy", "fake", "your", "changeme", "replace", "xxxxx",
)  # fmt: skip
# Fragments of the example keys of jwt.io, Stripe, GitHub, Azurite and the HTTP authentication RFCs.
_DOCUMENTED = (
    "SflKxwRJSMeKKF2Q", "KMUFsIDTnFmyG3nM", "4eC39HqLyjWDarjt", "16C7e42F292c6912", "Eby8vdM02xNOcqFl",
    "BQokikJOvBiI2HlW", "2YotnFZFEjr1zCsi", "QWxhZGRpbjpvcGVu",
)  # fmt: skip
# Only the spellings that people write: ignoring case would excuse many more random keys by chance.
_TELLTALES = (
    *(spell(word) for word in _MARKERS for spell in (str.lower, str.upper, str.title)),
    *_DOCUMENTED,
)

_TEMPLATE = re.compile(r"[$#%]\{|\{\{|\$\(|\.\.\.|\*\*\*|^(?:<.*>|\[.*\]|\{.*\}|%\w+%|%\(\w+\)s|\$[\w:]+)$")
_HASH = re.compile(r"\$(?:\d\w?|argon2\w+|apr1|scrypt|y)\$|(?i:pbkdf2|scram-sha|sha\d+[-:$]|md5|\{s?sha\})")
_CODE = re.compile(r"[@:&*!]?[A-Za-z_][\w:>-]*(?:[(\[]|\??\.[A-Za-z_])")
_PLACE_OR_QUANTITY = re.compile(r"[~.]?/[a-z.]+/|[a-z]+://|\d+-?[a-z]+$")
_STOCK_WORDS = re.compile(
    r"pass(?:w[o0]rd|wd|phrase)?|p@ssw[o0]rd|pwd?|secret|token|key|api|user(?:name)?|admin|root|guest|test"
    r"|postgres|mysql|redis|mongo|rabbitmq|minio|db|dev|app|my|the|some|new|old|super|very|strong|secure"
    r"|change|me|it|this|here|foo|bar|baz|abc|hunter2|123(?:45?6?7?8?9?)?|\d$|[-_. ]"
)
_LETTERS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_UNSPEAKABLE = re.compile(r"(?i)^.$|^[^aeiouy]+$|[^aeiouy]{5}")
_HEX = re.compile(r"[0-9a-fA-F-]+")
_MIN_TOKEN_VARIETY = 8
_MIN_PASSWORD_VARIETY = 3
_MIN_PASSPHRASE_LENGTH = 12


def is_token(value: str) -> bool:
    """For what follows a vendor's prefix: anything but a placeholder, or filler such as `0000` or `abcd`."""
    return _variety(value) >= _MIN_TOKEN_VARIETY and not _is_placeholder(value)


def is_random(value: str) -> bool:
    """For a value known only by the name it is given, which could as well be an identifier."""
    if _HEX.fullmatch(value):
        return is_token(value)
    parts = re.split(r"[-_./]", value)
    if len(parts) > 1 and all(part in (part.lower(), part.upper()) for part in parts):
        wordy_share = 0.5  # Such names are full of abbreviations: `k8s-db-tls-secret`.
    else:
        wordy_share = 0.85 if any(map(str.isdigit, value)) else 0.7
    return _share_in_words(value) < wordy_share and is_token(value)


def is_password(value: str) -> bool:
    """For a place where nothing else can stand, such as between `user:` and `@host`."""
    is_stock = not _STOCK_WORDS.sub("", value.lower())
    return _variety(value) >= _MIN_PASSWORD_VARIETY and not is_stock and not _is_placeholder(value)


def is_basic_credential(value: str) -> bool:
    """For `user:password` in Base64."""
    whole_groups = (value + "==")[: (len(value) + 2) // 4 * 4]
    user, _, password = b64decode(whole_groups).decode("latin-1").strip().partition(":")
    return is_password(password) if password and user.isascii() else is_random(value)


def is_quoted_password(value: str) -> bool:
    """For a string literal, which could as well be a label or the name of a setting."""
    is_passphrase = len(value) >= _MIN_PASSPHRASE_LENGTH and not re.search(
        r"(?i)pass|secret|test|[_/]", value
    )
    return (is_passphrase or _is_mixed(value)) and is_password(value)


def is_bare_password(value: str) -> bool:
    """For an unquoted value, which could as well be an expression or a word of prose."""
    value = value.rstrip(".,;:)]}")
    code = _CODE.match(value)
    if (code and _share_in_words(code[0]) >= 0.5) or _PLACE_OR_QUANTITY.match(value):
        return False
    return _is_mixed(value) and is_password(value)


def _is_placeholder(value: str) -> bool:
    return any(word in value for word in _TELLTALES) or bool(_TEMPLATE.search(value) or _HASH.match(value))


def _variety(value: str) -> int:
    """How many different steps between neighbours do more than repeat or count up."""
    return sum(ord(after) - ord(before) not in (0, 1) for before, after in set(pairwise(value)))


def _is_mixed(value: str) -> bool:
    return bool(re.search(r"\d|\w[!#$%^&*+@]", value)) or _share_in_words(value) < 0.5


def _share_in_words(value: str) -> float:
    """How much of the value, punctuation aside, could be read aloud."""
    in_words = sum(len(word) for word in _LETTERS.findall(value) if not _UNSPEAKABLE.search(word))
    return in_words / max(1, sum(map(str.isalnum, value)))
