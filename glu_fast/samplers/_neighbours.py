"""What the samplers that look at each row's nearest neighbours share."""

from typing import Any

import numpy as np
from scipy import sparse

from glu_serving.errors import GluError

from ..core.texts import as_features
from ..core.vectors import tfidf
from ..search.nearest import NearestRows
from ._containers import count_rows

MAX_ROWS = 500_000  # in one search, whose time grows with the square of its rows


def check_size(method: str, n_rows: int, what: str = "rows") -> None:
    """Refuse a search that would run for hours."""
    if n_rows > MAX_ROWS:
        raise GluError(
            f"{method} compares every pair of {what}, so it takes {MAX_ROWS:,} at most; got {n_rows:,}. "
            "Cut the data down first with GLU and keep, which has no limit."
        )


def read_matrix(method: str, X: Any) -> Any:
    """`X` as a dense or CSR matrix of finite floats, for a method that makes up feature vectors."""
    features = as_features(X)
    if features is None:
        raise GluError(
            f"{method} makes up feature vectors, not texts, so X must be a matrix of numbers. "
            "Turn the texts into TF-IDF vectors or embeddings first, or repeat rare rows with the method ml-ros."
        )
    return _finite_floats(features)


def find_neighbours(
    method: str, X: Any, rows: np.ndarray, k: int, generator: np.random.Generator, n_jobs: int | None
) -> np.ndarray:
    """The `k` nearest other rows of `X` to each of `rows`. Texts are compared as TF-IDF vectors."""
    check_size(method, count_rows(X))
    features = as_features(X)
    matrix = tfidf(X, n_jobs).to_sparse() if features is None else _finite_floats(features)
    return NearestRows(matrix, generator, n_jobs).find(rows, np.arange(matrix.shape[0]), k)


def neighbour_graph(neighbours: np.ndarray, n_rows: int) -> sparse.csr_array:
    """A 0/1 matrix with a row for each row of `neighbours`, and a 1 in each column that it lists."""
    indptr = np.arange(len(neighbours) + 1) * neighbours.shape[1]
    ones = np.ones(neighbours.size, np.int32)
    return sparse.csr_array((ones, neighbours.flatten(), indptr), shape=(len(neighbours), n_rows))


def _finite_floats(features: Any) -> Any:
    if not features.shape[1]:
        raise GluError("X has no columns.")
    matrix = features.astype(np.float32 if features.dtype == np.float32 else np.float64, copy=False)
    if not np.isfinite(matrix.data if sparse.issparse(matrix) else matrix).all():
        raise GluError("The features in X must be finite: no NaN or infinity.")
    return matrix
