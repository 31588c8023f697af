"""Text cleaning, the same in training and in serving.

No step looks past white space, so each distinct token is cleaned once and remembered.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from .errors import GluError

STEPS = ("urls", "slang", "lowercase", "symbols", "punctuation", "digits", "stopwords", "stem", "whitespace")
WORD = re.compile(r"[^\W_]+(?:['’-][^\W_]+)*")  # "anak-anak" and "don't" are one word each

_TOKEN = re.compile(r"\S+")
_URL = re.compile(r"(?:https?://|\bwww\.)\S+", re.IGNORECASE)
_CATEGORIES = {"symbols": "SC", "punctuation": "P", "digits": "N"}
_MEMORY = 500_000  # tokens remembered; with the length below, a server's memory stays bounded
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
    ) -> None:
        chosen = set(steps)
        if unknown := sorted(chosen - set(STEPS)):
            raise GluError(f"Unknown cleaning step {unknown[0]!r}. The steps are {', '.join(STEPS)}.")
        self.steps = tuple(step for step in STEPS if step in chosen)
        self.slang = {" ".join(word.lower().split()): formal for word, formal in (slang or {}).items()}
        self.stopwords = frozenset(stopwords)
        self.roots = frozenset(roots)
        phrases = [word for word in self.slang if " " in word and "slang" in chosen]
        self._phrases = _phrase_pattern(phrases) if phrases else None
        self._pipeline = self._build_pipeline()
        self._cleaned = _Memo(self.clean_token)

    def __call__(self, texts: Iterable[str]) -> list[str]:
        """The cleaned texts, in order."""
        if isinstance(texts, str):
            raise GluError("A recipe cleans a list of texts; put a single text in a list.")
        if self._phrases:
            texts = map(partial(self._phrases.sub, self._formal_phrase), texts)
        cleaned = self._cleaned.__getitem__
        if "whitespace" in self.steps:
            return [" ".join(filter(None, map(cleaned, text.split()))) for text in texts]
        return [_TOKEN.sub(lambda token: cleaned(token[0]), text) for text in texts]

    @property
    def by_token(self) -> bool:
        """Whether a cleaned text is just its non-empty `clean_token` results, joined by spaces."""
        return "whitespace" in self.steps and self._phrases is None

    def clean_token(self, token: str) -> str:
        """Clean a run of characters without white space. The result may be empty, or several words."""
        for step in self._pipeline:
            token = step(token)
        return token

    def to_dict(self) -> dict[str, Any]:
        """Everything that decides the result, as JSON values."""
        lists = {"stopwords": " ".join(sorted(self.stopwords)), "roots": " ".join(sorted(self.roots))}
        return {"steps": list(self.steps), "slang": dict(self.slang), **lists}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Recipe:
        """The inverse of `to_dict`."""
        try:
            stopwords, roots = saved["stopwords"].split(), saved["roots"].split()
            return cls(saved["steps"], slang=saved["slang"], stopwords=stopwords, roots=roots)
        except (KeyError, TypeError, AttributeError) as error:
            raise GluError(f"The stored cleaning recipe is damaged: {error!r}.") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipe.from_dict, (self.to_dict(),)

    def __repr__(self) -> str:
        return f"Recipe({list(self.steps)})"

    def _build_pipeline(self) -> list[Callable[[str], str]]:
        steps = self.steps
        pipeline: list[Callable[[str], str]] = []
        if "urls" in steps:
            pipeline.append(lambda token: _URL.sub(" ", token) if "." in token or "/" in token else token)
        if "slang" in steps:
            pipeline.append(self._formal_token)
        if "lowercase" in steps:
            pipeline.append(str.lower)
        if removed := "".join(_CATEGORIES.get(step, "") for step in steps):
            table = _Memo(partial(_translate, removed))
            pipeline.append(lambda token: token if token.isalpha() else token.translate(table))
        if "stopwords" in steps:
            pipeline.append(partial(_each_word, lambda word: "" if word.lower() in self.stopwords else word))
        if "stem" in steps:
            from ._stemming import Stemmer

            pipeline.append(partial(_each_word, _Memo(Stemmer(self.roots)).__getitem__))
        if "whitespace" in steps:
            pipeline.append(lambda token: " ".join(token.split()))
        return pipeline

    def _formal_token(self, token: str) -> str:
        """An entry such as "s/d" matches a whole token; the others match words, whatever surrounds them."""
        formal = self.slang.get(token.lower())
        return _each_word(self._formal_word, token) if formal is None else formal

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


def _each_word(function: Callable[[str], str], token: str) -> str:
    return function(token) if token.isalnum() else WORD.sub(lambda word: function(word[0]), token)


def _phrase_pattern(phrases: list[str]) -> re.Pattern[str]:
    choices = (r"\s+".join(map(re.escape, phrase.split())) for phrase in sorted(phrases, key=len, reverse=True))
    return re.compile(rf"(?<!\w)(?:{'|'.join(choices)})(?!\w)", re.IGNORECASE)


def _translate(removed: str, code: int) -> str | int:
    """A removed character leaves a space, so that "enak,murah" stays two words; an invisible one leaves nothing."""
    category = unicodedata.category(chr(code))
    invisible = (category == "Cf" and code != 0x200B) or category == "Me" or 0xFE00 <= code <= 0xFE0F
    if invisible and "S" in removed:
        return ""
    return " " if category[0] in removed else code
