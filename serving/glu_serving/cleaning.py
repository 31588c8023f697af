"""Text cleaning, the same in training and in serving. Each distinct word is looked up or stemmed once."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from itertools import filterfalse, groupby
from typing import Any

from .errors import GluError
from .scripts import IDEOGRAPHS, UNSPACED_ALPHABETS, character_class

STEPS = ("urls", "slang", "lowercase", "symbols", "punctuation", "digits", "stopwords", "stem", "whitespace")
VERSION = 2  # of what a word is. In version 1, only Latin accents belonged to a word, and a word could mix scripts.

_UNSPACED = character_class(IDEOGRAPHS + UNSPACED_ALPHABETS)
_TOKEN = re.compile(r"\S+")
_URL = re.compile(r"(?:https?://|\bwww\.)\S+", re.IGNORECASE)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_CATEGORIES = {"symbols": "SC", "punctuation": "P", "digits": "N"}
_MEMORY = 500_000  # words remembered; with the length below, a server's memory stays bounded
_LONGEST_REMEMBERED = 48


class Recipe:
    """Cleaning steps with their word lists. Steps always run in the order of `STEPS`. Safe to call from many threads.

    >>> Recipe(["slang", "lowercase", "punctuation", "whitespace"], slang={"bgt": "banget"})(["Enak  BGT!!"])
    ['enak banget']
    """

    def __init__(
        self,
        steps: Iterable[str],
        *,
        slang: Mapping[str, str] | None = None,
        stopwords: Iterable[str] = (),
        roots: Iterable[str] = (),
        version: int = VERSION,
    ) -> None:
        if version not in range(1, VERSION + 1):
            raise GluError(f"The cleaning recipe is of version {version!r}, which needs a newer glu-fast.")
        self.version = version
        chosen = set(steps)
        if unknown := sorted(chosen - set(STEPS)):
            raise GluError(f"Unknown cleaning step {unknown[0]!r}. The steps are {', '.join(STEPS)}.")
        self.steps = tuple(step for step in STEPS if step in chosen)
        self.slang = {
            " ".join(word.lower().split()): " ".join(new.split()) for word, new in (slang or {}).items() if word.strip()
        }
        self.stopwords = frozenset(stopwords)
        self.roots = frozenset(roots)
        self._phrases = _phrase_pattern(self.slang, version) if "slang" in chosen else None
        self._stem: Callable[[str], str] = str
        if "stem" in chosen:
            from ._stemming import Stemmer

            self._stem = _Memo(Stemmer(self.roots)).__getitem__
        self._formal_pieces = _Memo(self._formal_piece)
        self._reduced_pieces = _Memo(partial(self._each_word, self._reduce_word))
        self._bare_words = chosen >= {"lowercase", "symbols", "punctuation", "whitespace"}
        removed = "".join(_CATEGORIES.get(step, "") for step in chosen)
        self._characters = _Memo(partial(_translate, removed, "whitespace" in chosen))
        self._ascii = bytes(self._characters[code] for code in range(128)) + bytes(range(128, 256))

    def __call__(self, texts: Iterable[str]) -> list[str]:
        """The cleaned texts, in order."""
        if isinstance(texts, str):
            raise GluError("A recipe cleans a list of texts; put a single text in a list.")
        cleaned = map(self.apply, texts)
        return [" ".join(text.split()) for text in cleaned] if "whitespace" in self.steps else list(cleaned)

    @property
    def by_token(self) -> bool:
        """Whether a cleaned text is the words that `apply` leaves of each of its tokens, joined by spaces."""
        return "whitespace" in self.steps and self._phrases is None

    def apply(self, text: str) -> str:
        """Every step, except that spaces and line feeds are not yet squeezed."""
        steps = self.steps
        if "whitespace" in steps:
            text = text.replace("\n", " \n ")
        if "urls" in steps and ("://" in text or "www." in text.lower()):
            text = _URL.sub(" ", text)
        if self._phrases:
            text = self._phrases.sub(self._formal_phrase, text)
        if "slang" in steps:
            formal, others = self.slang.get, self._formal_pieces
            pieces = text.split(" ")
            text = " ".join(
                [formal(one.lower(), one) if one.isascii() and one.isalnum() else others[one] for one in pieces]
            )
        if "lowercase" in steps:
            text = text.lower()
        text = text.encode(errors="surrogatepass").translate(self._ascii).decode(errors="surrogatepass")
        if not text.isascii():
            text = _NOT_ASCII.sub(lambda run: run[0].translate(self._characters), text)
        if self._bare_words and "stopwords" in steps and "stem" not in steps:
            text = " ".join(filterfalse(self.stopwords.__contains__, text.split(" ")))
        elif "stopwords" in steps or "stem" in steps:
            text = " ".join(map(self._reduced_pieces.__getitem__, text.split(" ")))
        return text

    def to_dict(self) -> dict[str, Any]:
        """Everything that decides the result, as JSON values."""
        lists = {"stopwords": " ".join(sorted(self.stopwords)), "roots": " ".join(sorted(self.roots))}
        return {"steps": list(self.steps), "slang": dict(self.slang), **lists, "version": self.version}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Recipe:
        """The inverse of `to_dict`."""
        try:
            stopwords, roots = saved["stopwords"].split(), saved["roots"].split()
            return cls(
                saved["steps"], slang=saved["slang"], stopwords=stopwords, roots=roots, version=saved.get("version", 1)
            )
        except (KeyError, TypeError, AttributeError) as error:
            raise GluError(f"The stored cleaning recipe is damaged: {error!r}.") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipe.from_dict, (self.to_dict(),)

    def __repr__(self) -> str:
        return f"Recipe({list(self.steps)})"

    def _each_word(self, function: Callable[[str], str], token: str) -> str:
        if token.isascii() and token.isalnum():
            return function(token)
        # The versions agree on Latin text, for which the first pattern is much quicker to build.
        is_latin = not any(one > "\u036f" and (one.isalnum() or _is_mark(ord(one))) for one in token)
        words = word_pattern(1 if is_latin else self.version)
        return words.sub(lambda word: function(word[0]), token)

    def _reduce_word(self, word: str) -> str:
        return "" if "stopwords" in self.steps and word.lower() in self.stopwords else self._stem(word)

    def _formal_piece(self, piece: str) -> str:
        """An entry such as "s/d" matches a whole token; the others match words, whatever surrounds them."""
        if (formal := self.slang.get(piece.lower())) is not None:
            return formal
        if (bare := piece.rstrip(".,!?")).isascii() and bare.isalnum():
            return self.slang.get(bare.lower(), bare) + piece[len(bare) :]
        if piece.split() != [piece]:
            return _TOKEN.sub(lambda token: self._formal_piece(token[0]), piece)
        return self._each_word(self._formal_word, piece)

    def _formal_word(self, word: str) -> str:
        if "-" in word and word.lower() not in self.slang:
            return "-".join(map(self._formal_word, word.split("-")))
        return self.slang.get(word.lower(), word)

    def _formal_phrase(self, match: re.Match[str]) -> str:
        return self.slang.get(" ".join(match[0].lower().split()), match[0])


class _Memo(dict[Any, Any]):
    """A function as a dictionary, because `map` and `str.translate` look keys up without a Python call."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def __missing__(self, key: Any) -> Any:
        value = self.function(key)
        if len(self) >= _MEMORY:
            self.clear()
        if isinstance(key, int) or len(key) <= _LONGEST_REMEMBERED:
            self[key] = value
        return value


@cache
def word_pattern(version: int = VERSION) -> re.Pattern[str]:
    """Matches a word with its combining marks. "anak-anak" and "don't" are one word each.

    So is a run in a script without spaces, but a Latin word inside such a run is a word of its own.
    """
    if version == 1:
        letters = r"[^\W_]+(?:[\u0300-\u036f][^\W_]*)*"
        return re.compile(rf"{letters}(?:['’-]{letters})*")
    letter = rf"[^\W_{_UNSPACED[1:-1]}]"
    letters = rf"{letter}+(?:{_marks()}{letter}*)*"
    return re.compile(rf"{letters}(?:['’-]{letters})*|(?:\w(?<={_UNSPACED}){_marks()}*)+")


@cache
def _marks() -> str:
    """A regular expression for a combining mark. Variation selectors, which follow emoji, are not among them."""
    ranges = []
    for is_mark, run in groupby(range(0x300, 0x20000), _is_mark):
        if is_mark:
            codes = list(run)
            ranges.append((codes[0], codes[-1]))
    return character_class(ranges)


def _is_mark(code: int) -> bool:
    return unicodedata.category(chr(code)) in ("Mn", "Mc") and not 0xFE00 <= code <= 0xFE0F


def _phrase_pattern(entries: Iterable[str], version: int) -> re.Pattern[str] | None:
    """Matches the entries of a slang dictionary that cannot be looked up a word at a time.

    Those are entries of several words, and entries of several characters in a script without spaces.
    """
    longest_first = sorted(entries, key=len, reverse=True)
    patterns = []
    if phrases := [r"\s+".join(map(re.escape, entry.split())) for entry in longest_first if " " in entry]:
        in_word = r"\w" if version == 1 else rf"\w|{_marks()}"
        patterns.append(rf"(?<!{in_word})(?:{'|'.join(phrases)})(?!{in_word})")
    not_ascii = [entry for entry in longest_first if version > 1 and not entry.isascii()]
    if runs := [re.escape(entry) for entry in not_ascii if re.fullmatch(_UNSPACED + "{2,}", entry)]:
        patterns.append(rf"(?:{'|'.join(runs)})(?!{_marks()})")
    return re.compile("|".join(patterns), re.IGNORECASE) if patterns else None


def _translate(removed: str, tidy: bool, code: int) -> int | None:
    """A removed character leaves a space, so that "enak,murah" stays two words; an invisible one leaves nothing."""
    if chr(code).isspace():
        return ord(" ") if tidy and code != ord("\n") else code
    category = unicodedata.category(chr(code))
    invisible = (category == "Cf" and code != 0x200B) or category == "Me" or 0xFE00 <= code <= 0xFE0F
    if invisible and "S" in removed:
        return None
    return ord(" ") if category[0] in removed else code
