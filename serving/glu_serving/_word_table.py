"""Tokenising many texts at once for a compact model, with no Python object for each word.

Nineteen words in twenty are whole tokens of its vocabulary. Those are found in the texts' bytes by array operations,
and only the others go to the tokeniser.
"""

import json
import string
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ._pieces import STROKE
from .tokens import Tokens, well_formed

_FEWEST_CHARACTERS = 4096  # fewer do not repay the arrays
_CHARACTERS_AT_ONCE = 2**17  # their arrays fit in a core's cache
_MOST_BYTES_A_CHARACTER = 1.25  # other scripts' words are too long to look up, or have no spaces between them
_KEY_BYTES = 16
_SLOT_BITS = 18
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)  # masks, by the number of bytes

_END = b"\xff"  # of a text; UTF-8 never uses this byte
_SPACE, _MARK, _LETTER = 0, 1, 2  # a mark is a word of its own
_KIND_OF_BYTE = bytes(
    _SPACE if byte in b" \t\n\r" else _MARK if byte in string.punctuation.encode() + _END else _LETTER
    for byte in range(256)
)


class _Keys(NamedTuple):
    """The first and the second eight bytes of some words, padded with zeros. BERT's tokenizer ignores that byte."""

    first: np.ndarray
    second: np.ndarray

    def slots(self) -> np.ndarray:
        mixed = self.first * _MIXERS[0] + self.second * _MIXERS[1]
        return (mixed >> np.uint64(64 - _SLOT_BITS)).view(np.int64)


class WordTable:
    """Gives what `tokeniser` gives, whose tokenizer.json is that of a compact model. It is thread-safe."""

    def __init__(self, tokeniser: Callable[[list[str]], Tokens], tokenizer_json: str) -> None:
        self._tokeniser = tokeniser
        self._lower = np.array_equal(tokeniser(["A"]).ids, tokeniser(["a"]).ids)
        vocabulary = json.loads(tokenizer_json)["model"]["vocab"]  # common tokens come first
        words = np.array([_END, *map(str.encode, vocabulary)], f"S{_KEY_BYTES}")
        fits = np.char.str_len(words) < _KEY_BYTES
        self._ids = np.array([-1, *vocabulary.values()], np.int32)[fits]
        self._keys = _Keys(*words[fits].view("<u8").reshape(-1, 2).T.copy())
        # Of the words that share a slot, the first gets it. The others are left to the tokeniser.
        slots, firsts = np.unique(self._keys.slots(), return_index=True)
        self._entry_of_slot = np.zeros(2**_SLOT_BITS, np.min_scalar_type(len(words)))
        self._entry_of_slot[slots] = firsts

    def __call__(self, texts: list[str]) -> Tokens:
        """The ids of these texts."""
        characters = sum(map(len, texts))
        if characters < _FEWEST_CHARACTERS:
            return self._tokeniser(texts)
        step = max(1, len(texts) * _CHARACTERS_AT_ONCE // characters)
        parts = [self._tokenise(texts[start : start + step]) for start in range(0, len(texts), step)]
        lengths = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
        return Tokens(np.concatenate([part.ids for part in parts]), lengths.cumsum())

    def _tokenise(self, texts: list[str]) -> Tokens:
        try:
            joined = _END.join(map(str.encode, texts))
        except UnicodeEncodeError:
            return self._tokenise(list(map(well_formed, texts)))
        if STROKE in joined or len(joined) - len(texts) > _MOST_BYTES_A_CHARACTER * sum(map(len, texts)):
            return self._tokeniser(texts)
        data = b"".join([b" ", joined.lower() if self._lower else joined, _END, b" " * _KEY_BYTES])
        starts, ends = _word_bounds(data)
        lengths = ends - starts
        keys = _keys_at(data, starts, lengths)
        entries = self._entry_of_slot.take(keys.slots()).astype(np.int64)
        differs = (self._keys.first.take(entries) != keys.first) | (self._keys.second.take(entries) != keys.second)
        missed = np.flatnonzero(differs | (lengths >= _KEY_BYTES))
        others = zip(starts[missed].tolist(), ends[missed].tolist(), strict=True)
        spelled = self._tokeniser([data[start:end].decode() for start, end in others])

        ids = _with_spellings(self._ids.take(entries), missed, spelled)
        text_ends = np.flatnonzero(ids < 0)
        return Tokens(ids[ids >= 0], np.concatenate([[0], text_ends - np.arange(len(text_ends))]))


def _word_bounds(data: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Where each word starts and ends. `data` has a space at both ends."""
    kinds = np.frombuffer(data.translate(_KIND_OF_BYTE), np.uint8)
    before, after = kinds[:-1], kinds[1:]
    parted = (before & after) != _LETTER
    return np.flatnonzero(parted & (after != _SPACE)) + 1, np.flatnonzero(parted & (before != _SPACE)) + 1


def _keys_at(data: bytes, starts: np.ndarray, lengths: np.ndarray) -> _Keys:
    eight_bytes = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))  # from every position
    first = eight_bytes[starts] & _FIRST_BYTES.take(lengths, mode="clip")
    second = np.zeros_like(first)
    long = np.flatnonzero(lengths > 8)
    second[long] = eight_bytes[starts[long] + 8] & _FIRST_BYTES.take(lengths[long] - 8, mode="clip")
    return _Keys(first, second)


def _with_spellings(ids: np.ndarray, missed: np.ndarray, spelled: Tokens) -> np.ndarray:
    """`ids`, with the tokens of each spelled word in place of the one at its position in `missed`."""
    counts = np.ones(len(ids), np.int64)
    counts[missed] = lengths = np.diff(spelled.offsets)
    ids = ids.repeat(counts)
    kept_before = missed - np.arange(len(missed))
    ids[kept_before.repeat(lengths) + np.arange(len(spelled.ids))] = spelled.ids
    return ids
