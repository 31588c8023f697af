"""What a level's rows are measured against. The lowest scores stay."""

from typing import NamedTuple, Protocol

import numpy as np

from ..core.terms import Vocabulary
from ..core.vectors import Csr
from .blocks import Block
from .features import DenseRows

MEAN_ROW_LIMIT = 100_000
_FARTHEST = 3
_DENSE_ROWS = 768  # scored at a time


class Scorer(Protocol):
    """Gives rows their scores."""

    def score(
        self, block: Block, idf: np.ndarray, rows: np.ndarray, sets: np.ndarray, limits: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scores of a block's `rows`, and which are exact. The others are lower bounds that exceed their `limits`."""


class Gathered(NamedTuple):
    """Rows taken from one block, with the keys of their columns and their label sets."""

    keys: np.ndarray
    vectors: Csr | DenseRows
    sets: np.ndarray


def gather(block: Block, idf: np.ndarray, sets: np.ndarray, wanted: np.ndarray) -> tuple[Gathered, None]:
    """The rows of a block's `wanted` buckets, whose label sets are `sets`."""
    buckets = block.buckets
    chosen = np.flatnonzero(wanted[buckets])
    rows, row_sets = block.rows.take(chosen), sets[buckets[chosen]]
    if isinstance(rows, DenseRows):
        return Gathered(block.keys, rows, row_sets), None
    used = np.flatnonzero(rows.frequency)
    columns = np.empty(rows.n_columns, np.int32)
    columns[used] = np.arange(len(used))
    return Gathered(block.keys[used], rows.weighted(idf).renumbered(columns, len(used)), row_sets), None


def near_miss_scorer(reference: list[Gathered]) -> Scorer:
    """NearMiss-2: the mean distance to the three farthest rows of the reference."""
    dense = [part.vectors for part in reference if isinstance(part.vectors, DenseRows)]
    return _DenseNearMiss(DenseRows.join(dense)) if dense else _SparseNearMiss(reference)


class _SparseRows:
    """Rows to measure against, in columns of their own. One more column, always empty, stands for all other terms."""

    def __init__(self, parts: list[Gathered]) -> None:
        self._terms = Vocabulary()
        renumbered = [_sparse(part).renumbered(self._terms.add(part.keys), 0) for part in parts]
        self.vectors = Csr.stack(renumbered, self._terms.size + 1)

    def columns_of(self, block: Block) -> np.ndarray:
        """The column here for each column of a block."""
        columns = self._terms.find(block.keys)
        columns[columns < 0] = self._terms.size
        return columns

    def adopt(self, block: Block, idf: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> Csr:
        """The vectors of a block's `rows`, in the columns that `columns_of` gave."""
        return block.take(rows).counts().weighted(idf).renumbered(columns, self.vectors.n_columns)


def _sparse(part: Gathered) -> Csr:
    if isinstance(part.vectors, DenseRows):
        return part.vectors.to_counts().weighted(np.ones(len(part.keys), np.float32))
    return part.vectors


class _SparseNearMiss:
    def __init__(self, parts: list[Gathered]) -> None:
        from ..search.neighbours import Reference

        self._rows = _SparseRows(parts)
        self._reference = Reference(self._rows.vectors)

    def score(
        self, block: Block, idf: np.ndarray, rows: np.ndarray, sets: np.ndarray, limits: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        from ..search.neighbours import APART

        columns = self._rows.columns_of(block)
        scores, exact = np.full(len(rows), APART), np.ones(len(rows), bool)
        left = self._reference.overlapping(block.rows, rows, columns, _FARTHEST)  # few, among short texts
        vectors = self._rows.adopt(block, idf, rows[left], columns)
        scores[left], exact[left] = self._reference.farthest(vectors, _FARTHEST, limits[left])
        return scores, exact


class _DenseNearMiss:
    def __init__(self, rows: DenseRows) -> None:
        from ..search.neighbours import DenseReference

        self._reference = DenseReference(rows.units())

    def score(
        self, block: Block, idf: np.ndarray, rows: np.ndarray, sets: np.ndarray, limits: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        assert isinstance(block.rows, DenseRows)
        scores, exact = np.empty(len(rows)), np.empty(len(rows), bool)
        for start in range(0, len(rows), _DENSE_ROWS):
            some = slice(start, start + _DENSE_ROWS)
            units = block.rows.take(rows[some]).units()
            scores[some], exact[some] = self._reference.farthest(units, _FARTHEST, limits[some])
        return scores, exact


class MeanScorer:
    """The mean distance to all rows of the level's other label sets."""

    def __init__(self, level: list[Gathered]) -> None:
        self._rows = _SparseRows(level)
        by_column = self._rows.vectors.to_sparse().tocsc()
        self._postings = by_column.indptr.astype(np.int64), by_column.indices.astype(np.int32), by_column.data
        self._sets = np.concatenate([part.sets for part in level])

    def score(
        self, block: Block, idf: np.ndarray, rows: np.ndarray, sets: np.ndarray, limits: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        from .._kernels.mean_distance import mean_distances

        vectors = self._rows.adopt(block, idf, rows, self._rows.columns_of(block))
        return mean_distances(vectors[:3], sets, self._postings, self._sets), np.ones(len(rows), bool)
