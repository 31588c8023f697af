"""Sparse row vectors, and TF-IDF with the terms and weights of scikit-learn's `TfidfVectorizer()`."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class Csr(NamedTuple):
    """Compressed sparse rows, without SciPy's import time. A row holds each column once, in any order."""

    indptr: np.ndarray  # int64
    indices: np.ndarray  # int32
    data: np.ndarray  # float32
    n_columns: int

    def to_sparse(self) -> Any:
        """The same matrix as a SciPy CSR array."""
        from scipy.sparse import csr_array

        return csr_array((self.data, self.indices, self.indptr), shape=(len(self.indptr) - 1, self.n_columns))
