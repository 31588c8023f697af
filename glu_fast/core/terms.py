"""A growing vocabulary with document frequencies, and the term counts of texts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .._kernels import tokens
from .._kernels.characters import characters
from .texts import buffers


class Workspace:
    """Arrays that are used again and again. Fresh memory costs as much as counting the terms that fill it."""

    def __init__(self) -> None:
        self._arrays: dict[str, np.ndarray] = {}

    def array(self, name: str, size: int, dtype: Any) -> np.ndarray:
        """An array of any content, which the next call with this `name` may hand out again."""
        if name not in self._arrays or len(self._arrays[name]) < size:
            self._arrays[name] = np.empty(size, dtype)
        return self._arrays[name][:size]


class Vocabulary:
    """Terms, known by their 64-bit keys and numbered in order of arrival, with how many rows have each."""

    def __init__(self) -> None:
        self.size = 0
        self.rows = 0
        self._slots = np.zeros(4, np.int32)
        self._keys = np.zeros(1, np.uint64)
        self._frequency = np.zeros(1, np.int64)

    @property
    def keys(self) -> np.ndarray:
        """Each term's key."""
        return self._keys[: self.size]

    @property
    def frequency(self) -> np.ndarray:
        """How many rows have each term."""
        return self._frequency[: self.size]

    def idf(self, ids: np.ndarray) -> np.ndarray:
        """scikit-learn's smoothed inverse document frequency of these terms."""
        return (np.log((1 + self.rows) / (1 + self._frequency[ids])) + 1).astype(np.float32)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The id of each key, or -1."""
        return self._look_up(keys, add=False)

    def add(self, keys: np.ndarray) -> np.ndarray:
        """The id of each key; unknown keys get new ones."""
        self._reserve(len(keys))
        return self._look_up(keys, add=True)

    def merge(self, keys: np.ndarray, frequency: np.ndarray, rows: int) -> np.ndarray:
        """Add the document frequencies of more rows, given by distinct keys, and return the keys' ids."""
        ids = self.add(keys)
        self._frequency[ids] += frequency
        self.rows += rows
        return ids

    def count(
        self, sources: Sequence[tuple[pa.Array, np.ndarray]], workspace: Workspace | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Learn from the texts at given positions of Arrow arrays; return their term counts as CSR arrays.

        With a `workspace`, the result is good only until that is used again.
        """
        workspace = workspace or Workspace()
        spans = []
        for texts, picks in sources:
            data, offsets = buffers(texts)
            spans.append((data, offsets[picks], offsets[picks + 1]))
        lengths = np.concatenate([[0], *(ends - starts for _, starts, ends in spans)])
        longest = int(lengths.max()) * 3 // 2 + 128  # two bytes give at most three of lower case, or three terms
        scratch = np.empty(longest, np.uint8), np.empty(longest, np.uint64)
        most = int(lengths.sum()) * 3 // 2 + 1  # the bound that `tokens` proves; room that is not used takes no memory
        indptr = np.zeros(len(lengths), np.int64)
        indices, counts = workspace.array("indices", most, np.int32), workspace.array("counts", most, np.float32)
        row, needed = 0, min(most, 1 << 14)
        for data, starts, ends in spans:
            while len(starts):
                if self._reserve(needed) or not row:
                    seen = workspace.array("seen", len(self._keys), np.int64)
                    seen.fill(0)
                    table = self._slots, self._keys, self._frequency, seen
                done, self.size, needed = tokens.count_terms(
                    data, starts, ends, tuple(characters()), scratch, table, self.size, indptr[row:], indices, counts
                )
                row, starts, ends = row + done, starts[done:], ends[done:]
        self.rows += row
        return indptr, indices[: indptr[-1]], counts[: indptr[-1]]

    def _look_up(self, keys: np.ndarray, add: bool) -> np.ndarray:
        ids = np.empty(len(keys), np.int32)
        size = tokens.look_up(self._slots, self._keys, self.size, keys, ids, add)
        if add:
            self.size = size
        return ids

    def _reserve(self, more: int) -> bool:
        """Make room for `more` terms, and say whether that took new arrays."""
        if self.size + more <= len(self._keys):
            return False
        keys, frequency = self.keys, self.frequency
        room = 1 << (self.size + more - 1).bit_length()
        self._slots, self._keys = np.zeros(4 * room, np.int32), np.zeros(room, np.uint64)
        self._frequency = np.zeros(room, np.int64)
        self._frequency[: len(keys)] = frequency
        self.size = 0
        self._look_up(keys, add=True)
        return True
