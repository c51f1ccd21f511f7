"""Characters that a model reads and a person does not see: finding them, showing them, seeing past them."""

import re
import unicodedata
from functools import cache, lru_cache

_PLAIN = b"\t\n" + bytes(range(0x20, 0x7F))
_NOT_PLAIN = re.compile(r"[^\t\n -~]+")

# Controls, line separators, surrogates and Unicode's default-ignorable code points.
_INVISIBLE = (
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    r"\u2028-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    r"\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_EMOJI = r"[\xa9\xae\u203c\u2049\u2122\u2139\u2190-\u2bff\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
_JOINING_SCRIPT = r"[\u0620-\u0dff\u1000-\u109f\u1780-\u17b3\u17b6-\u17ff\u1820-\u18af]"
_UNSPACED_SCRIPT = r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17b3\u17b6-\u17ff]"
_RIGHT_TO_LEFT = r"[\u0590-\u061b\u061d-\u08ff]"
_DIRECTION_MARK = r"[\u061c\u200e\u200f]"
_HAN = r"[\u3400-\u9fff\U00020000-\U000323af]"
_FLAGS = [
    "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in region) + "\U000e007f"
    for region in ("gbeng", "gbsct", "gbwls")
]

# Where ordinary writing needs one, as (text up to and including it, text after it).
# Each use is tied to a visible neighbour, so a run that could spell a message is never excused.
_ORDINARY_USES = (
    (r"\r", r"\n"),
    (rf"{_EMOJI}[\ufe0e\ufe0f]", ""),
    (r"[0-9#*]\ufe0f", r"\u20e3"),
    (rf"{_EMOJI}\u200d", _EMOJI),
    (rf"{_EMOJI}\ufe0f\u200d", _EMOJI),
    (rf"{_JOINING_SCRIPT}[\u200c\u200d]", ""),
    (rf"{_UNSPACED_SCRIPT}\u200b", _UNSPACED_SCRIPT),
    (rf"{_RIGHT_TO_LEFT}{_DIRECTION_MARK}", ""),
    (_DIRECTION_MARK, _RIGHT_TO_LEFT),
    (r"[\u1820-\u18af][\u180b-\u180f]", ""),
    (rf"{_HAN}[\ufe00-\ufe02\U000e0100-\U000e011f]", ""),
    *((flag[:cut], flag[cut:]) for flag in _FLAGS for cut in range(2, len(flag) + 1)),
)

# Cyrillic and Greek letters, and curly quotes, that pass for ASCII.
_LOOKALIKES = str.maketrans(
    "\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0456\u0455\u0406\u03bf\u0399\u2018\u2019\u201c\u201d",
    "aeopcyxisIoI''\"\"",
)


def first_hidden(text: str) -> int | None:
    """The position of the first invisible or direction-changing character that has no ordinary use."""
    match = None if _is_plain(text) else _hidden().search(text)
    return match.start() if match else None


def reveal(text: str) -> str:
    r"""Write each hidden character as an escape, such as `\u202e`, and leave the rest as it is."""
    return _hidden().sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def undisguise(text: str) -> str:
    """The text that rules are matched against: nothing invisible, no accents, no styled letters."""
    if _is_plain(text):
        return text
    # Letter by letter, because normalising a whole string is quadratic in a run of combining marks.
    return _NOT_PLAIN.sub(lambda run: "".join(map(_undisguise_character, run[0])), text)


def _is_plain(text: str) -> bool:
    return text.isascii() and not text.encode().translate(None, _PLAIN)


@lru_cache(maxsize=8192)
def _undisguise_character(character: str) -> str:
    if re.match(_INVISIBLE, character):
        return ""
    parts = unicodedata.normalize("NFKD", character)
    return "".join(part for part in parts if not unicodedata.combining(part)).translate(_LOOKALIKES)


@cache
def _hidden() -> re.Pattern[str]:
    return re.compile(_INVISIBLE + "".join(f"(?<!{upto}(?={after}))" for upto, after in _ORDINARY_USES))
