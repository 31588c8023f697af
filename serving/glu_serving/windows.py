"""From texts to windows of tokens and back to one row a text, the same way in training and in serving."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from .errors import GluError
from .inputs import Text, check_texts
from .manifest import Manifest, WindowRule
from .pooling import pool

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
        owners = np.repeat(np.arange(len(texts)), counts)
        return (self.firsts[texts] + counts - np.cumsum(counts))[owners] + np.arange(len(owners)), owners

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
        """`tokenizer` may also be the content of a tokenizer.json."""
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_str(tokenizer if isinstance(tokenizer, str) else tokenizer.to_str())
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._manifest = manifest
        self._frame = _Frame(self._tokenizer, manifest.pair)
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
        texts = list(check_texts(texts, self._manifest.pair))
        parts: Sequence[tuple[list[int], ...]]
        if self._manifest.pair:
            tokens = self._tokenise(list(chain.from_iterable(texts)))
            parts = [self._fit(*two) for two in zip(tokens[::2], tokens[1::2], strict=True)]
            counts = [1] * len(texts)
        else:
            cuts = [self._cut(tokens) for tokens in self._tokenise(texts)]
            parts, counts = [(window,) for window in chain.from_iterable(cuts)], [len(windows) for windows in cuts]
        ids: list[int] = []
        types = bytearray()
        offsets = [0]
        for part in parts:
            self._frame.append(part, ids, types)
            if len(ids) == offsets[-1]:  # an empty text, and no special token to stand for it
                ids.append(self._manifest.pad_id)
                types.append(0)
            offsets.append(len(ids))
        firsts = np.array([0, *counts]).cumsum()
        return Windows(
            np.array(ids, np.int32),
            np.frombuffer(types, np.int8),
            np.array(offsets),
            firsts,
            self._manifest.pad_id,
            self._rule,
        )

    def _tokenise(self, texts: Sequence[Any]) -> list[list[int]]:
        texts = [text if text.isascii() else _well_formed(text) for text in texts]
        if self._recipe is not None:
            texts = self._recipe(texts)
        return [
            encoding.ids
            for start in range(0, len(texts), 4096)  # an Encoding is far larger than its ids
            for encoding in self._tokenizer.encode_batch_fast(texts[start : start + 4096], add_special_tokens=False)
        ]

    def _cut(self, tokens: list[int]) -> list[list[int]]:
        if len(tokens) <= self._room:
            return [tokens]
        rule = self._rule
        starts = range(0, len(tokens) - rule.overlap, self._room - rule.overlap)[: rule.max_windows]
        return [tokens[start : start + self._room] for start in starts]

    def _fit(self, first: list[int], second: list[int]) -> tuple[list[int], list[int]]:
        if len(first) > len(second):
            return self._fit(second, first)[::-1]
        first = first[: self._room // 2]
        return first, second[: self._room - len(first)]


def _well_formed(text: str) -> str:
    """One lone surrogate would fail the tokenizer's whole batch; it becomes U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class _Frame:
    """The special tokens that a tokenizer puts around one text or two, and the token types, read off an example."""

    def __init__(self, tokenizer: Tokenizer, pair: bool) -> None:
        from tokenizers import Tokenizer
        from tokenizers.models import WordLevel

        probe = Tokenizer(WordLevel({"a": 0}, unk_token="a"))
        if tokenizer.post_processor is not None:
            probe.post_processor = tokenizer.post_processor
        example = probe.encode("a", "a" if pair else None)
        tokens = zip(example.ids, example.type_ids, example.special_tokens_mask, strict=True)
        self._slots = [(token if special else None, bytes([kind])) for token, kind, special in tokens]
        self.size = sum(example.special_tokens_mask)

    def append(self, texts: Sequence[list[int]], ids: list[int], types: bytearray) -> None:
        remaining = iter(texts)
        for special, kind in self._slots:
            tokens = next(remaining) if special is None else (special,)
            ids += tokens
            types += kind * len(tokens)
