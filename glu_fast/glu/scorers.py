"""What a level's rows are measured against. The lowest scores stay."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core.terms import Vocabulary
from ..core.vectors import Csr
from .buckets import Block

MEAN_ROW_LIMIT = 100_000
_FARTHEST = 3


class Gathered(NamedTuple):
    """Vectors taken from one block, with the keys of their columns and their label sets."""

    keys: np.ndarray
    vectors: Csr
    sets: np.ndarray


def gather(block: Block, idf: np.ndarray, sets: np.ndarray, wanted: np.ndarray) -> tuple[Gathered, None]:
    """The vectors of a block's `wanted` buckets, whose label sets are `sets`."""
    buckets = block.buckets
    chosen = wanted[buckets]
    vectors = block.counts.take(block.members[chosen]).weighted(idf)
    used = np.bincount(vectors.indices, minlength=len(idf)) > 0
    vectors = vectors.renumbered(np.cumsum(used, dtype=np.int32) - np.int32(1), int(used.sum()))
    return Gathered(block.keys[used], vectors, sets[buckets[chosen]]), None


class Scorer:
    """Rows to measure against, in columns of their own. One more column, always empty, stands for all other terms."""

    def __init__(self, parts: list[Gathered]) -> None:
        self._terms = Vocabulary()
        renumbered = [part.vectors.renumbered(self._terms.add(part.keys), 0) for part in parts]
        self._prepare(Csr.stack(renumbered, self._terms.size + 1), np.concatenate([part.sets for part in parts]))

    def adopt(self, vectors: Csr, keys: np.ndarray) -> Csr:
        """A block's vectors in this scorer's columns."""
        columns = self._terms.find(keys)
        columns[columns < 0] = self._terms.size
        return vectors.renumbered(columns, self._terms.size + 1)

    def _prepare(self, vectors: Csr, sets: np.ndarray) -> None:
        raise NotImplementedError

    def score(self, vectors: Csr, sets: np.ndarray, limits: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Scores of adopted vectors, and which are exact. The others are lower bounds that exceed their limits."""
        raise NotImplementedError


class NearMissScorer(Scorer):
    """NearMiss-2: the mean distance to the three farthest rows of the reference."""

    def _prepare(self, vectors: Csr, sets: np.ndarray) -> None:
        from ..search.neighbours import Reference

        self._reference = Reference(vectors)

    def score(self, vectors: Csr, sets: np.ndarray, limits: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        return self._reference.farthest(vectors, _FARTHEST, limits)


class MeanScorer(Scorer):
    """The mean distance to all rows of the level's other label sets."""

    def _prepare(self, vectors: Csr, sets: np.ndarray) -> None:
        transposed = vectors.to_sparse().tocsc()
        self._postings = transposed.indptr.astype(np.int64), transposed.indices.astype(np.int32), transposed.data
        self._sets = sets

    def score(self, vectors: Csr, sets: np.ndarray, limits: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        from .._kernels.mean_distance import mean_distances

        return mean_distances(vectors[:3], sets, self._postings, self._sets), np.ones(len(sets), bool)
