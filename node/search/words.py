"""From text to terms. Units and queries are read the same way, and no character is an operator.

A term is the CRC of a word's stem, so that no index holds a word.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from itertools import chain, pairwise
from operator import iconcat
from unicodedata import normalize
from zlib import crc32

from Stemmer import Stemmer

_MOST_KNOWN = 1 << 16
_LONGEST_KNOWN = 64
_SLICE = 256
_MOST_PARTS = 8  # What changes case more often is a hash or a key, and is only found whole.

_STOP_WORDS = frozenset(
    """a about am an and any are as at be been but by can could did do does doing for from had has have
    how i if in into is it its me my of on or our should so some than that the their them then there these
    they this those to us was we were what when where which who why will with would you your""".split()  # noqa: SIM905
)
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, where a space does not end each word.
_UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
)
_LETTER = r"[\w\u0900-\u0963\u0966-\u0dff]"  # `\w` leaves out the vowel signs of India's scripts.
# Accents, Hebrew and Arabic vowel points, and what is not seen.
_IGNORED = re.compile(r"[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u00ad\u200b-\u200d\u2060\ufeff]")

_BREAKS = b'!"$%&()*,/:;<=>?@[\\]^`{|}~'
_BREAKS_TO_SPACES = bytes.maketrans(_BREAKS, b" " * len(_BREAKS))
_NEGATION = re.compile(r"(?:\bca|\bwo|(?<=\w))n['\u2019]t\b|\bcannot\b", re.IGNORECASE)
_CLITIC = re.compile(r"(?<=\w)['\u2019](?:s|m|d|re|ve|ll)\b")
# A version such as 3.11, or a name, which may end as `c++` and `c#` do.
_WORD = re.compile(rf"\d+(?:\.\d+)+|{_LETTER}+(?:-{_LETTER}+)*(?:(?:\+\+|#)(?![^\W\d]))?")
_SEPARATOR = re.compile(r"[_-]+")
_HUMP = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z]{2})(?=\d)|(?<=\d)(?=[A-Za-z]{2})"
)
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})

_stem = Stemmer("english", 0).stemWord


@cache
def _unspaced_run() -> re.Pattern[str]:
    """Slow to compile, and most commands never need it."""
    return re.compile(f"([{_UNSPACED}]+)")


def _chunks(text: str) -> list[bytes]:
    """A first, rough split, whose parts recur. Bytes are split several times faster than a string."""
    return text.encode(errors="replace").translate(_BREAKS_TO_SPACES).split()


def _unaccented(chunk: str) -> str:
    """In slices, because normalising is quadratic in a run of combining marks."""
    slices = [chunk[start : start + _SLICE] for start in range(0, len(chunk), _SLICE)]
    return "".join(normalize("NFC", _IGNORED.sub("", normalize("NFKD", one))) for one in slices)


def _words(chunk: str) -> Iterator[list[str]]:
    """Each as the pieces that hyphens and underscores divide it into."""
    plain = _NEGATION.sub(" not", _CLITIC.sub("", chunk if chunk.isascii() else _unaccented(chunk)))
    runs = [plain] if plain.isascii() else _unspaced_run().split(plain)
    for run in runs[1::2]:
        yield from ([piece] for piece in chain(run, map("".join, pairwise(run))))
    for word in _WORD.findall(" ".join(runs[::2])):
        yield [piece for piece in _SEPARATOR.split(word) if piece]


def _forms(pieces: list[str]) -> Iterator[str]:
    for piece in pieces:
        yield piece
        if 1 < len(parts := _HUMP.split(piece)) <= _MOST_PARTS:
            yield from parts
    if len(pieces) > 1:
        yield "".join(pieces)


def _terms(words: Iterable[str]) -> tuple[int, ...]:
    folded = [word.lower() if word.isascii() else word.casefold().translate(_PLAIN_LETTERS) for word in words]
    return tuple([crc32(_stem(word).encode()) for word in folded if word not in _STOP_WORDS])


class _Known(dict[bytes, tuple[int, ...]]):
    def __missing__(self, encoded: bytes) -> tuple[int, ...]:
        chunk = encoded.decode()
        word = chunk.rstrip(".")
        is_plain = word.isascii() and (word.isdigit() or (word.isalpha() and word[1:].islower()))
        if is_plain and not _NEGATION.match(word):
            terms = _terms([word])
        else:
            terms = _terms(chain.from_iterable(map(_forms, _words(chunk))))
        if len(self) >= _MOST_KNOWN:
            self.clear()
        if len(chunk) <= _LONGEST_KNOWN:
            self[encoded] = terms
        return terms


_known = _Known()


def terms_of(text: str) -> list[int]:
    """An identifier gives its parts and its whole, and unspaced text its characters and their pairs."""
    return reduce(iconcat, map(_known.__getitem__, _chunks(text)), [])


def required_terms(text: str) -> frozenset[int]:
    """The terms of any text that has these words, however it spaces, inflects or capitalises them."""
    return frozenset(
        _terms(piece for chunk in _chunks(text) for word in _words(chunk.decode()) for piece in word)
    )


def label_term(folded: str) -> int:
    """Stands for a whole tag, language or framework."""
    return crc32(f"={folded}".encode())
