"""What this Python's Unicode data says of each code point, as arrays that kernels can read."""

import threading
import unicodedata
from collections.abc import Callable
from functools import cache, wraps
from typing import NamedTuple

import numpy as np

from glu_serving import scripts

TABLE_SIZE = 0x34000  # no word character lies above
TAGS = 0xE0000  # from here, the assigned code points are tags and variation selectors, which case rules ignore
SIGMA, FINAL_SIGMA = 0x3A3, 0x3C2
UNCASED, CASED, IGNORABLE = 0, 1, 2

# The kinds of character. Those from LETTER on can start a word, and those from SYLLABLE on are read as n-grams.
SPACE, INVISIBLE, PUNCTUATION, SYMBOL, MARK, LETTER, SYLLABLE, GRAM_LETTER = range(8)
WHOLE_WORD = 12  # `word_shares` are in twelfths
POINT_BITS = 21

_ONLY_IDEOGRAPHS = 0x20000  # from here to TABLE_SIZE
_DOTTED_I, _DOTLESS_I, _DOT_ABOVE, _ZERO_WIDTH_SPACE = 0x130, 0x131, 0x307, 0x200B
_VARIATION_SELECTORS = ((0xFE00, 0xFE0F),)
_KIND_OF_CATEGORY = {"Mn": MARK, "Mc": MARK, "Me": INVISIBLE, "Cf": INVISIBLE, "Cc": SPACE}
_KIND_OF_CATEGORY |= dict.fromkeys(("Zs", "Zl", "Zp"), SPACE)
_KIND_OF_CATEGORY |= dict.fromkeys(("Pc", "Pd", "Ps", "Pe", "Pi", "Pf", "Po"), PUNCTUATION)


class Characters(NamedTuple):
    """Code point c folds to `folded[starts[c]:starts[c + 1]]`.

    That is its lower case in UTF-8 if it is a LETTER or a MARK, and otherwise a zero.
    """

    folded: np.ndarray
    starts: np.ndarray
    casing: np.ndarray  # UNCASED, CASED or IGNORABLE: how c bears on whether a sigma next to it is final
    kinds: np.ndarray


class PlainForms(NamedTuple):
    """Without case and Unicode form, code point c is `forms[starts[c]:starts[c + 1]]`.

    Each entry is a code point, with its kind in the bits above POINT_BITS. Scripts with spaces are all of kind LETTER.
    """

    forms: np.ndarray
    starts: np.ndarray


def _once[T](build: Callable[[], T]) -> Callable[[], T]:
    """`cache`, under which a second thread waits for the table instead of building it too."""
    cached, lock = cache(build), threading.Lock()

    @wraps(build)
    def table() -> T:
        with lock:
            return cached()

    return table


@_once
def kinds() -> np.ndarray:
    """The kind of each code point. A LETTER is in `\\w`, so digits are letters too."""
    points = _all_points()
    in_words = np.strings.isalnum(points.view("<U1")) | (points == ord("_"))
    found = np.where(in_words, LETTER, SYMBOL).astype(np.uint8)
    others = np.flatnonzero(~in_words[:_ONLY_IDEOGRAPHS])
    found[others] = [_KIND_OF_CATEGORY.get(name, SYMBOL) for name in map(unicodedata.category, _text(points[others]))]
    found[_within(_VARIATION_SELECTORS)] = INVISIBLE
    found[_ZERO_WIDTH_SPACE] = SPACE
    found[in_words & _within(scripts.IDEOGRAPHS + scripts.HANGUL_SYLLABLES)] = SYLLABLE
    found[in_words & _within(scripts.UNSPACED_ALPHABETS + scripts.SPACED_ALPHABETS)] = GRAM_LETTER
    return found


@_once
def word_shares() -> np.ndarray:
    """How much of a word each character of a script without spaces is, on average; 0 for all others."""
    shares = np.zeros(TABLE_SIZE, np.uint8)
    shares[_within(scripts.IDEOGRAPHS)] = WHOLE_WORD * 2 // 3
    shares[_within(scripts.UNSPACED_ALPHABETS)] = WHOLE_WORD // 4
    return shares


@_once
def characters() -> Characters:
    """Build the tokeniser's tables by asking Python about all code points at once."""
    points = _all_points()
    points[_DOTTED_I] = ord("I")  # the one character whose lower case is two: "i" and a dot, at which a term ends
    lower = _points(_text(points).lower()).copy()
    lower[SIGMA] = ord("σ")
    lower[(kinds() != LETTER) & (kinds() != MARK)] = 0
    folded = np.frombuffer(_text(np.insert(lower, _DOTTED_I + 1, 0)).encode() + bytes(8), np.uint8)
    starts = np.delete(np.flatnonzero(folded & 0xC0 != 0x80), _DOTTED_I + 1).astype(np.int32)
    casing = np.full(TABLE_SIZE, UNCASED, np.uint8)
    casing[:_ONLY_IDEOGRAPHS] = _casing(points[:_ONLY_IDEOGRAPHS])
    return Characters(folded, starts, casing, kinds())


@_once
def plain_forms() -> PlainForms:
    """Build the tables of compatibility decomposition (NFKD) and case folding."""
    points = _all_points()
    points[points == 0] = ord(" ")
    points[_DOTLESS_I] = ord("i")  # Turkish pairs I with ı and İ with i, so the four count as one letter
    separated = _text(np.column_stack([points, np.zeros_like(points)]))
    plain = _points(unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", separated).casefold()))
    ends = np.flatnonzero(plain == 0) - np.arange(TABLE_SIZE)
    plain = plain[plain != 0]

    plain_kinds = kinds().copy()
    plain_kinds[(plain_kinds > LETTER) & (word_shares() == 0)] = LETTER
    plain_kinds[[_DOT_ABOVE, ord("_")]] = INVISIBLE
    forms = plain | plain_kinds[plain].astype(np.uint32) << POINT_BITS
    return PlainForms(forms, np.concatenate([[0], ends]).astype(np.int32))


def _casing(points: np.ndarray) -> np.ndarray:
    """In "aΣc ", the sigma is final unless c is cased; in "acΣ ", it is final if c is cased or ignorable."""
    probes = np.tile(_points("aΣc acΣ "), (len(points), 1))
    probes[:, 2] = probes[:, 5] = points
    is_final = _points(_text(probes).lower()).reshape(probes.shape) == FINAL_SIGMA
    return np.where(is_final[:, 1], np.where(is_final[:, 6], IGNORABLE, UNCASED), CASED)


def _all_points() -> np.ndarray:
    """Every code point of the tables, with zero for the surrogates, which no text holds."""
    points = np.arange(TABLE_SIZE, dtype="<u4")
    points[0xD800:0xE000] = 0
    return points


def _within(ranges: scripts.Ranges) -> np.ndarray:
    mask = np.zeros(TABLE_SIZE, bool)
    for first, last in ranges:
        mask[first : last + 1] = True
    return mask


def _text(points: np.ndarray) -> str:
    return points.astype("<u4", copy=False).tobytes().decode("utf-32-le")


def _points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")
