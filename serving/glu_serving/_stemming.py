"""PySastrawi's Indonesian stemmer, one word at a time, on the root words that a recipe carries."""

from __future__ import annotations

from .errors import require

_LONGEST_WORD = 64


class Stemmer:
    """Maps a word to its root. Unlike `Sastrawi`'s `stem`, it leaves a word that it cannot stem as it is."""

    def __init__(self, roots: frozenset[str]) -> None:
        require("text", "Sastrawi")
        from Sastrawi.Dictionary.ArrayDictionary import ArrayDictionary
        from Sastrawi.Stemmer.Stemmer import Stemmer as Sastrawi

        self._sastrawi = Sastrawi(ArrayDictionary(roots))

    def __call__(self, word: str) -> str:
        if not word.isascii() or len(word) > _LONGEST_WORD:
            return word
        lower = word.lower()
        root = self._sastrawi.stem_word(lower)
        return word if root == lower else root
