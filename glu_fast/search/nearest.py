"""Each row's nearest other rows in the same matrix."""

from typing import Any

import numpy as np

from .euclidean import Space


class NearestRows:
    """Exact Euclidean neighbours among the rows of a finite dense or sparse matrix. `generator` settles ties.

    In a matrix of unit-length rows, such as TF-IDF's, a row of zeros is a text with no known term. It lies nearer to
    most rows than any real text does, so there it is nobody's neighbour, unless too few other rows are left.
    """

    def __init__(self, X: Any, generator: np.random.Generator, n_jobs: int | None) -> None:
        self._space = Space(X, n_jobs)
        self._generator = generator
        squares = self._space.square_lengths()
        self._blank = squares == 0
        if not np.allclose(squares[~self._blank], 1, atol=1e-3):
            self._blank[:] = False

    def find(self, rows: np.ndarray, among: np.ndarray, k: int) -> np.ndarray:
        """The ascending positions of the `k` rows of `among` that are nearest to each of `rows`, which it includes.

        A row is not its own neighbour, so the result has fewer than `k` columns if `among` has `k` rows or fewer.
        """
        k = min(k, len(among) - 1)
        if not k or not len(rows):
            return np.empty((len(rows), k), np.int64)
        filled = among[~self._blank[among]]
        reference = self._generator.permutation(filled if len(filled) > k else among)
        found = np.asarray(self._space.finder(reference, k + 1)(rows, np.inf).winners)
        # Where a row is not among its own k + 1 nearest, those all tie, and any one of them can go in its place.
        others = np.ones(found.shape, bool)
        others[np.arange(len(rows)), (found == rows[:, None]).argmax(axis=1)] = False
        return np.sort(found[others].reshape(-1, k), axis=1)
