"""From texts to windows of tokens and back to one row a text, the same way in training and in serving."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .errors import GluError
from .inputs import Text, check_texts
from .manifest import Manifest, WindowRule
from .pooling import pool
from .tokens import Tokeniser, Tokens, well_formed

if TYPE_CHECKING:  # imported on use, so that a missing extra is reported by the feature that needs it
    from tokenizers import Tokenizer


@dataclass(frozen=True, eq=False)
class Windows:
    """Token windows, end to end. Every text has at least one, and a text's windows are neighbours."""

    ids: np.ndarray  # int32; window i is ids[offsets[i]:offsets[i + 1]]
    types: np.ndarray  # int8, the token type of each id
    offsets: np.ndarray  # int64
    firsts: np.ndarray  # int64; text t has the windows firsts[t]:firsts[t + 1]
    pad_id: int
    rule: WindowRule

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        """How many tokens each window has."""
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def owners(self) -> np.ndarray:
        """The text of each window."""
        return np.repeat(np.arange(len(self.firsts) - 1), np.diff(self.firsts))

    def of_texts(self, texts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The windows of these texts, and for each window its text's position in `texts`."""
        counts = self.firsts[texts + 1] - self.firsts[texts]
        return _ranges(self.firsts[texts], counts), np.repeat(np.arange(len(texts)), counts)

    def padded(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """These windows as int64 `input_ids`, `attention_mask` and `token_type_ids`, padded on the right."""
        if len(rows) == 1:  # the common case of one text, where NumPy's overhead shows
            start, end = self.offsets[rows[0] : rows[0] + 2].tolist()
            ids, types = self.ids[None, start:end].astype(np.int64), self.types[None, start:end].astype(np.int64)
            return {"input_ids": ids, "attention_mask": np.ones(ids.shape, np.int64), "token_type_ids": types}
        starts, ends = self.offsets[rows, None], self.offsets[rows + 1, None]
        places = starts + np.arange((ends - starts).max())
        real = places < ends
        return {
            "input_ids": np.where(real, self.ids.take(places, mode="clip"), np.int64(self.pad_id)),
            "attention_mask": real.astype(np.int64),
            "token_type_ids": np.where(real, self.types.take(places, mode="clip"), np.int64(0)),
        }

    def batches(self, tokens: int, *, padding: bool = True) -> Iterator[np.ndarray]:
        """Every window once, longest first, in batches of at most `tokens` padded tokens (or of one window).

        Without `padding`, a batch's windows are equally long.
        """
        lengths = self.lengths
        order = (-lengths).argsort(kind="stable")
        start = 0
        while start < len(order):
            longest = lengths[order[start]]
            rows = order[start : start + max(1, tokens // longest)]
            rows = rows if padding else rows[lengths[rows] == longest]
            yield rows
            start += len(rows)

    def pool(self, logits: np.ndarray) -> np.ndarray:
        """From one row of logits a window to one a text."""
        return pool(logits, self.firsts, self.rule)


class Windower:
    """Cleans and tokenises texts as a manifest says. It keeps its own copy of the tokenizer and is thread-safe.

    A long text becomes several windows. A long pair stays one window and loses the end of its longer text.
    """

    def __init__(self, tokenizer: Tokenizer | str, manifest: Manifest) -> None:
        """`tokenizer` may also be the content of a tokenizer.json, as in a bundle. It then takes less memory."""
        own = Tokeniser(tokenizer, spare_memory=True) if isinstance(tokenizer, str) else Tokeniser(tokenizer.to_str())
        self.tokeniser: Callable[[list[str]], Tokens] = own
        self._manifest = manifest
        self._frame = _Frame(own.post_processor, manifest.pair, manifest.pad_id)
        self._rule = manifest.window or WindowRule(2**31)
        self._room = self._rule.max_length - self._frame.size
        if self._room <= self._rule.overlap:
            raise GluError(f"A window of {self._rule.max_length} tokens is too short. Raise the maximum length.")
        self._recipe = None
        if manifest.cleaning is not None:
            from .cleaning import Recipe

            self._recipe = Recipe.from_dict(manifest.cleaning)

    def __call__(self, texts: Sequence[Text]) -> Windows:
        """The windows of strings, or of 2-tuples of strings for a pair task."""
        pair = self._manifest.pair
        checked: Any = check_texts(texts, pair)
        tokens = self.tokens(list(chain.from_iterable(checked) if pair else checked))
        contents = self._fit_pairs(tokens) if pair else self._cut_texts(tokens)
        ids, types, offsets = self._frame.around(contents.ids, contents.lengths)
        return Windows(ids, types, offsets, contents.firsts, self._manifest.pad_id, self._rule)

    def tokens(self, strings: list[str]) -> Tokens:
        """The ids of these strings once they are cleaned, uncut and without special tokens."""
        if self._recipe is not None:
            strings = self._recipe([text if text.isascii() else well_formed(text) for text in strings])
        return self.tokeniser(strings)

    def _cut_texts(self, tokens: Tokens) -> _Contents:
        lengths = tokens.offsets[1:] - tokens.offsets[:-1]
        if lengths.max(initial=0) <= self._room:
            return _Contents(tokens.ids, lengths[:, None], np.arange(len(lengths) + 1))
        step = self._room - self._rule.overlap
        counts = np.clip(np.ceil((lengths - self._rule.overlap) / step), 1, self._rule.max_windows).astype(np.int64)
        skipped = step * _ranges(np.zeros_like(counts), counts)  # of its text, before each window
        kept = np.minimum(lengths.repeat(counts) - skipped, self._room)
        ids = tokens.ids[_ranges(tokens.offsets[:-1].repeat(counts) + skipped, kept)]
        return _Contents(ids, kept[:, None], _offsets(counts))

    def _fit_pairs(self, tokens: Tokens) -> _Contents:
        first, second = np.diff(tokens.offsets).reshape(-1, 2).T
        shorter = np.minimum(np.minimum(first, second), self._room // 2)
        longer = np.minimum(np.maximum(first, second), self._room - shorter)
        kept = np.where(first > second, [longer, shorter], [shorter, longer]).T
        return _Contents(tokens.ids[_ranges(tokens.offsets[:-1], kept.ravel())], kept, np.arange(len(kept) + 1))


class _Contents(NamedTuple):
    """Windows before they get their special tokens."""

    ids: np.ndarray
    lengths: np.ndarray  # windows x 1, or for pairs windows x 2
    firsts: np.ndarray


class _Frame:
    """The special tokens that a tokenizer puts around one text or two, and the token types, read off an example.

    A window is a row of slots. Each holds one special token or one text. The last holds a padding token if the window
    would otherwise be empty.
    """

    def __init__(self, post_processor: Any, pair: bool, pad_id: int) -> None:
        from tokenizers import Tokenizer
        from tokenizers.models import WordLevel

        probe = Tokenizer(WordLevel({"a": 0}, unk_token="a"))
        if post_processor is not None:
            probe.post_processor = post_processor
        example = probe.encode("a", "a" if pair else None)
        self.size = sum(example.special_tokens_mask)
        self._ids = np.array([*example.ids, pad_id], np.int32)
        self._types = np.array([*example.type_ids, 0], np.int8)
        self._holds_text = np.array([*example.special_tokens_mask, 1]) == 0

    def around(self, text_ids: np.ndarray, text_lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ids, the types and the offsets of the windows that hold these texts."""
        lengths = np.ones((len(text_lengths), len(self._ids)), np.int64)
        lengths[:, self._holds_text] = text_lengths
        lengths[:, -1] = 0 if self.size else ~text_lengths.any(axis=1)
        slots = (np.arange(lengths.size) % len(self._ids)).astype(np.uint8).repeat(lengths.ravel())  # of each token
        ids = self._ids[slots]
        ids[self._holds_text[slots]] = text_ids
        return ids, self._types[slots], _offsets(lengths.sum(axis=1))


def _offsets(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The numbers from each start, as many as its length, end to end."""
    offsets = _offsets(lengths)
    return (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1])
