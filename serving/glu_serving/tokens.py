"""From texts to token ids: those of the tokenizers library, several times as fast.

Most words recur. So where the tokenizer allows it, a text is cut into pieces at its spaces, and each distinct piece is
tokenised once.
"""

import os
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from ._pieces import Cut, PlainWords, Respacer, find_cut, packed
from ._unigram import SparingUnigram
from .cores import core_count

_TEXTS_AT_ONCE = 1024
_CACHE_BYTES = 2**24
_BYTES_AN_ENTRY = 120  # besides the piece's characters and its ids


class Tokens(NamedTuple):
    """The ids of several texts, end to end."""

    ids: np.ndarray  # int32; text t has ids[offsets[t]:offsets[t + 1]]
    offsets: np.ndarray  # int64


class Tokeniser:
    """Tokenises texts without special tokens, padding or truncation. It is thread-safe.

    Args:
        tokenizer_json: The content of a tokenizer.json.
        spare_memory: Keep a large Unigram vocabulary in a twentieth of the memory, and take longer over new words.
    """

    def __init__(self, tokenizer_json: str, *, spare_memory: bool = False) -> None:
        from tokenizers import Tokenizer

        os.environ.setdefault("RAYON_NUM_THREADS", str(core_count()))  # the library's threads; read on its first batch
        self._sparing = SparingUnigram.read(tokenizer_json) if spare_memory else None
        self._tokenizer = tokenizer = self._sparing.shell if self._sparing else Tokenizer.from_str(tokenizer_json)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.post_processor = tokenizer.post_processor  # what would add the special tokens
        tokenizer.post_processor = None
        self._cut = find_cut(tokenizer)
        self._respacer = Respacer(tokenizer) if self._cut and Respacer.suits(tokenizer) else None
        self._plain = PlainWords(tokenizer) if self._cut and not self._sparing and PlainWords.suits(tokenizer) else None
        self._cache: dict[str, bytes] = {}
        self._cache_bytes = 0

    def __call__(self, texts: Iterable[str]) -> Tokens:
        """The ids of these texts. A lone surrogate counts as U+FFFD."""
        ids = bytearray()
        lengths: list[int] = []
        for batch in _batches([text if text.isascii() else well_formed(text) for text in texts]):
            rows = self._by_pieces(batch, self._cut) if self._cut else self._whole(batch)
            ids += b"".join(rows)
            lengths += [len(row) // 4 for row in rows]
        return Tokens(np.frombuffer(ids, np.int32), np.array([*accumulate(lengths, initial=0)], np.int64))

    def _by_pieces(self, texts: list[str], cut: Cut) -> list[bytes]:
        if self._cache_bytes > _CACHE_BYTES:  # replaced, not cleared: another thread may be reading the old one
            self._cache, self._cache_bytes = {}, 0
        cache = self._cache
        pieces = list(map(cut, self._respacer(texts) if self._respacer else texts))
        if missing := set(chain.from_iterable(pieces)).difference(cache):
            cache.update(self._tokenise_new(missing))
        look_up = cache.__getitem__
        return [b"".join(map(look_up, of_text)) for of_text in pieces]

    def _tokenise_new(self, pieces: set[str]) -> dict[str, bytes]:
        new: dict[str, bytes] = {}
        if self._plain:
            words = list(filter(self._plain.accepts, pieces))
            new.update(zip(words, self._plain(words), strict=True))
        for batch in _batches(list(pieces.difference(new))):
            new.update(zip(batch, self._whole(batch), strict=True))
        self._cache_bytes += _BYTES_AN_ENTRY * len(new) + 2 * sum(map(len, new)) + sum(map(len, new.values()))
        return new

    def _whole(self, texts: list[str]) -> list[bytes]:
        if self._sparing:
            return list(map(packed, self._sparing(texts)))
        return [packed(encoding.ids) for encoding in self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)]


def well_formed(text: str) -> str:
    """The text with U+FFFD for each lone surrogate, which would fail the tokenizer's whole batch."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _batches(texts: list[str]) -> Iterator[list[str]]:
    """A text's pieces, and the library's record of it, are far larger than its ids."""
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        yield texts[start : start + _TEXTS_AT_ONCE]
