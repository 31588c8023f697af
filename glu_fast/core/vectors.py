"""Sparse row vectors, and TF-IDF with the weights of scikit-learn's `TfidfVectorizer()`.

Latin and Cyrillic text without combining marks has its terms too. `_kernels/tokens.py` describes those of the rest.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels import tokens
from .._support.threads import thread_map
from .arrays import offsets, take_spans
from .terms import Vocabulary
from .texts import as_texts, buffers

_CHUNK_BYTES = 1 << 22


class Csr(NamedTuple):
    """Compressed sparse rows, without SciPy's import time. A row holds each column once, in any order."""

    indptr: np.ndarray  # int64
    indices: np.ndarray  # int32
    data: np.ndarray  # float32
    n_columns: int

    @classmethod
    def stack(cls, parts: Sequence[Csr], n_columns: int) -> Csr:
        """The rows of all `parts`, which share their columns."""
        indptr = offsets(np.concatenate([np.diff(part.indptr) for part in parts]))
        indices = np.concatenate([part.indices for part in parts])
        return cls(indptr, indices, np.concatenate([part.data for part in parts]), n_columns)

    def take(self, rows: np.ndarray) -> Csr:
        """The rows at these positions."""
        indptr, entries = take_spans(self.indptr, rows)
        return Csr(indptr, self.indices[entries], self.data[entries], self.n_columns)

    def renumbered(self, columns: np.ndarray, n_columns: int) -> Csr:
        """The same rows, with column c moved to `columns[c]`."""
        return Csr(self.indptr, columns.take(self.indices), self.data, n_columns)

    def weighted(self, weights: np.ndarray) -> Csr:
        """Each column multiplied by its weight, then each row scaled to unit length."""
        data = np.empty_like(self.data)
        tokens.weigh(self.indptr, self.indices, self.data, weights, data)
        return self._replace(data=data)

    def to_sparse(self) -> Any:
        """The same matrix as a SciPy CSR array."""
        from scipy.sparse import csr_array

        return csr_array((self.data, self.indices, self.indptr), shape=(len(self.indptr) - 1, self.n_columns))


class Tfidf:
    """`TfidfVectorizer()` on all cores. Columns are in order of first appearance, not alphabetical."""

    vocabulary_: Vocabulary

    def __init__(self, n_jobs: int | None = -1) -> None:
        self.n_jobs = n_jobs

    def fit(self, texts: Any) -> Self:
        """Learn the terms and their document frequencies."""
        self._learn(texts)
        return self

    def fit_transform(self, texts: Any) -> Csr:
        """Learn from `texts` and return their vectors."""
        return self._weighted(self._learn(texts))

    def transform(self, texts: Any) -> Csr:
        """The vectors of `texts`; terms that `fit` did not see are left out."""
        parts = []
        for terms, counts in self._count(texts):
            indptr, indices, data, width = counts.renumbered(self.vocabulary_.find(terms.keys), self.vocabulary_.size)
            known = np.flatnonzero(indices >= 0)
            parts.append(Csr(np.searchsorted(known, indptr), indices[known], data[known], width))
        return self._weighted(parts)

    def _learn(self, texts: Any) -> list[Csr]:
        self.vocabulary_ = known = Vocabulary()
        return [
            counts.renumbered(known.merge(terms.keys, terms.frequency, terms.rows), known.size)
            for terms, counts in self._count(texts)
        ]

    def _weighted(self, parts: list[Csr]) -> Csr:
        width = self.vocabulary_.size
        return Csr.stack(parts, width).weighted(self.vocabulary_.idf(np.arange(width)))

    def _count(self, texts: Any) -> Iterator[tuple[Vocabulary, Csr]]:
        texts = as_texts(texts)

        def count(picks: np.ndarray) -> tuple[Vocabulary, Csr]:
            terms = Vocabulary()
            return terms, Csr(*terms.count([(texts, picks)]), terms.size)

        starts = buffers(texts)[1]
        chunks = np.array_split(np.arange(len(texts)), 1 + (starts[-1] - starts[0]) // _CHUNK_BYTES)
        return thread_map(count, chunks, self.n_jobs)


def tfidf(texts: Any, n_jobs: int | None = -1) -> Csr:
    """The TF-IDF vectors of `texts`, fitted on themselves."""
    return Tfidf(n_jobs).fit_transform(texts)
