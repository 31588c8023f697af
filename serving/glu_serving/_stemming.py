"""PySastrawi's Indonesian stemmer, one word at a time, on the root words that a recipe carries.

Its rules and their order are the library's. Its visitors compile a regular expression for every affix that they
remove and try all 40 prefix rules on every word; the ones here do neither, and give the same roots.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from .errors import require

require("text", "Sastrawi")

from Sastrawi.Dictionary.ArrayDictionary import ArrayDictionary  # noqa: E402
from Sastrawi.Stemmer.Context.Removal import Removal  # noqa: E402
from Sastrawi.Stemmer.Stemmer import Stemmer as Sastrawi  # noqa: E402

_LONGEST_WORD = 64
_AFFIX = re.compile(r"^(?:di|ke|se|be|te|me|pe|ku|kau|.(?:er|el|em|in))|-|(?:[lkt]ah|pun|[km]u|nya|i|is|isme|an)$")
# How a word starts if the prefix rules with these numbers can match it; "_" is any letter before an infix.
_STARTS = {
    "be": range(1, 6),
    "te": (6, 7, 8, 9, 35),
    "me": range(10, 20),
    "pe": (*range(20, 35), 36),
    "_er": (37,),
    "_el": (38,),
    "_em": (39,),
    "_in": (40,),
    "ku": (41,),
    "ka": (42,),
}


class Stemmer:
    """Maps a word to its root. Unlike Sastrawi's `stem`, it leaves a word that it cannot stem as it is."""

    def __init__(self, roots: frozenset[str]) -> None:
        self._roots = roots
        dictionary = ArrayDictionary()
        dictionary.contains = roots.__contains__
        self._sastrawi = Sastrawi(dictionary)
        provider = self._sastrawi.visitor_provider
        plain, *groups = provider.prefix_visitors
        self._rules = defaultdict(list)
        for group in groups:
            number = int(re.sub(r"\D", "", type(group.disambiguators[0]).__name__))
            start = next(start for start, numbers in _STARTS.items() if number in numbers)
            self._rules[start].append([rule.disambiguate for rule in group.disambiguators])
        suffixes = zip(provider.suffix_visitors, ("P", "PP", "DS"), strict=True)
        provider.suffix_visitors = [_Visitor(visitor.remove, kind) for visitor, kind in suffixes]
        provider.prefix_visitors = [_Visitor(plain.remove, "DP"), _Visitor(self._remove_prefix, "DP")]

    def __call__(self, word: str) -> str:
        lower = word.lower()
        if lower in self._roots and "-" not in word:
            return word
        if not word.isascii() or len(word) > _LONGEST_WORD or not _AFFIX.search(lower):
            return word
        root = self._sastrawi.stem_word(lower)
        return word if root == lower else root

    def _remove_prefix(self, word: str) -> str:
        for start in (word[:2], "_" + word[1:3]):
            for group in self._rules.get(start, ()):
                for rule in group:
                    if (rest := rule(word)) in self._roots:
                        break
                if rest is not None:
                    return rest
        return word


class _Visitor:
    """Removes one affix. Sastrawi later reads the removed part of suffixes only."""

    def __init__(self, remove: Callable[[str], str], kind: str) -> None:
        self._remove, self._kind = remove, kind

    def visit(self, context: Any) -> None:
        word = context.current_word
        if (rest := self._remove(word)) != word:
            context.add_removal(Removal(self, word, rest, word[len(rest) :], self._kind))
            context.current_word = rest
