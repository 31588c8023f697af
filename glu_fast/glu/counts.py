"""Term counts: as the passes hold them, and in the small form in which they wait on disk or cross a network."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._kernels.rows import RARE, copy_rows, count_holders, decode_rows, encode_entries
from .._kernels.tokens import weigh
from ..core.arrays import offsets
from ..core.terms import Vocabulary, Workspace
from ..core.vectors import Csr


class Counts(NamedTuple):
    """Sparse rows that are not yet weighted. Their values are bytes if they fit, and otherwise float32."""

    indptr: np.ndarray  # int64
    indices: np.ndarray  # int32
    data: np.ndarray
    n_columns: int

    @property
    def empty(self) -> np.ndarray:
        """Which rows have no entry."""
        return self.indptr[1:] == self.indptr[:-1]

    @property
    def frequency(self) -> np.ndarray:
        """How many rows have each column."""
        holders = np.zeros(self.n_columns, np.int32)
        count_holders(self.indices, holders)
        return holders

    def take(self, rows: np.ndarray) -> Counts:
        """The rows at these positions."""
        starts = self.indptr[rows]
        indptr = offsets(self.indptr[rows + 1] - starts)
        indices, data = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], self.data.dtype)
        copy_rows(starts, self.indices, self.data, indptr, indices, data)
        return Counts(indptr, indices, data, self.n_columns)

    def weighted(self, idf: np.ndarray) -> Csr:
        """Each column multiplied by its weight, then each row scaled to unit length."""
        weights = np.empty(len(self.data), np.float32)
        weigh(self.indptr, self.indices, self.data, idf, weights)
        return Csr(self.indptr, self.indices, weights, self.n_columns)


class Coded(NamedTuple):
    """Term counts in about three bytes an entry. A term's code is its position among the common terms."""

    lengths: np.ndarray  # of the rows
    codes: np.ndarray  # uint16
    counts: np.ndarray
    rare_keys: np.ndarray  # one for each entry whose term is not a common one


NOTHING_CODED = Coded(*(np.zeros(0, kind) for kind in (np.int32, np.uint16, np.uint8, np.uint64)))


class Coder:
    """Counts the terms of texts, and codes them by the keys of the `common` terms."""

    def __init__(self, common: np.ndarray) -> None:
        self._terms = Vocabulary()
        self._terms.add(common)
        self._n_common = len(common)
        self._workspace = Workspace()

    def encode(self, texts: pa.Array, picks: np.ndarray) -> Coded:
        """The term counts of the texts at these positions."""
        indptr, ids, counts = self._terms.count([(texts, picks)], self._workspace)
        codes, small_counts = np.empty(len(ids), np.uint16), np.empty(len(ids), np.uint8)
        fits = encode_entries(ids, counts, self._n_common, codes, small_counts)
        rare_keys = self._terms.keys[ids[codes == RARE]]
        return Coded(np.diff(indptr).astype(np.int32), codes, small_counts if fits else counts.copy(), rare_keys)


class Columns(NamedTuple):
    """One column for each term of some coded parts: the common terms, then the rare ones that occur."""

    keys: np.ndarray
    rare_columns: list[np.ndarray]  # for each part, the column of each of its `rare_keys`

    @classmethod
    def of(cls, parts: Sequence[Coded], common: np.ndarray) -> Columns:
        rare = Vocabulary()
        rare_columns = [rare.add(part.rare_keys) + np.int32(len(common)) for part in parts]
        return cls(np.concatenate([common, rare.keys]), rare_columns)

    def frequency(self, parts: Sequence[Coded]) -> np.ndarray:
        """How many rows of the parts have each term."""
        by_code, holders = np.zeros(RARE + 1, np.int32), np.zeros(len(self.keys), np.int32)
        for part, columns in zip(parts, self.rare_columns, strict=True):
            count_holders(part.codes, by_code)
            count_holders(columns, holders)
        codes = np.flatnonzero(by_code[:RARE])
        holders[codes] = by_code[codes]
        return holders

    def decode(self, parts: Sequence[Coded], order: np.ndarray) -> Counts:
        """All rows of the parts, in this order."""
        lengths = np.concatenate([part.lengths for part in parts])
        indptr = offsets(lengths[order])
        targets = np.empty(len(order), np.int64)
        targets[order] = indptr[:-1]
        indices = np.empty(indptr[-1], np.int32)
        data = np.empty(indptr[-1], np.result_type(*{part.counts.dtype for part in parts}))
        first = 0
        for part, columns in zip(parts, self.rare_columns, strict=True):
            decode_rows(part.lengths, part.codes, part.counts, columns, targets[first:], indices, data)
            first += len(part.lengths)
        return Counts(indptr, indices, data, len(self.keys))


def commonest_terms(terms: Vocabulary) -> np.ndarray:
    """The keys of the terms that deserve a code, from a sample's vocabulary. They change no result, only sizes."""
    by_frequency = np.argsort(-terms.frequency)[:RARE]
    return terms.keys[by_frequency]
