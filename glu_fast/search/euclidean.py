"""Euclidean distances between groups of rows of one matrix, by the fastest exact route for that matrix."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.base import clone
from sklearn.utils.extmath import row_norms
from threadpoolctl import threadpool_limits

from glu_serving.errors import GluError

from .._kernels.neighbours_index import square_lengths
from .._support.threads import thread_count, thread_map
from ..core.vectors import Csr
from ._exact import DenseSearch, Found, SparseSearch, check_squares, kernel_arrays

Find = Callable[[np.ndarray, float], Found]  # takes query rows, and the limit above which a bound will do

_PAIRS = 1 << 22  # distances asked of a user's estimator at a time


def neighbour_count(neighbours: Any) -> int:
    """The k of an `n_neighbors` setting, which is a number or a nearest-neighbours estimator."""
    return int(getattr(neighbours, "n_neighbors", neighbours))


class Space:
    """A finite feature matrix. Groups of rows are arrays of positions, so that no class is copied out of it."""

    def __init__(self, X: Any, n_jobs: int | None) -> None:
        self.X, self.threads = X, thread_count(n_jobs)
        self.precision = np.float32 if X.dtype == np.float32 else np.float64
        self.csr: Csr | None = None
        if sparse.issparse(X):
            self.csr, self.squares = _measure(X.tocsr().astype(self.precision, copy=False))
            self.signed = bool(self.csr.data.min(initial=0) < 0)
        else:
            self.dense = np.ascontiguousarray(X, self.precision)

    def square_lengths(self) -> np.ndarray:
        """The squared length of each row."""
        return self.squares if self.csr is not None else row_norms(self.dense, squared=True)

    def finder(self, reference: np.ndarray, neighbours: Any, *, farthest: bool = False) -> Find:
        """A function that finds the nearest or farthest rows of `reference`."""
        k = min(neighbour_count(neighbours), len(reference))
        if not isinstance(neighbours, Integral):
            return self._estimator_finder(reference, neighbours, k, farthest)
        if self.csr is not None:
            return self._sparse_finder(self.csr, reference, k, farthest)
        width = self.dense.shape[1]
        if not farthest and width <= 15 and len(reference) > 1024 * width:
            return self._tree_finder(reference, k)
        search = DenseSearch(self.dense, reference, farthest=farthest)

        def find(rows: np.ndarray, limit: float) -> Found:
            return self._in_chunks(lambda part: search.find(part, k, np.full(len(part), limit)), rows, 512)

        return find

    def _sparse_finder(self, csr: Csr, reference: np.ndarray, k: int, farthest: bool) -> Find:
        squares = self.squares
        if farthest:  # rows of unit length but for rounding tie exactly, which lets a search stop at a dot product of 0
            squares = np.where(abs(squares - 1) < max(2 * np.finfo(self.precision).eps, 1e-14), 1, squares)
        search = SparseSearch(csr, reference, squares[reference], farthest=farthest, signed=self.signed)

        def find(rows: np.ndarray, limit: float) -> Found:
            def find_part(part: np.ndarray) -> Found:
                return search.find(csr, part, squares[part], k, np.full(len(part), limit), signed=self.signed)

            return self._in_chunks(find_part, rows, 16384 if limit == -np.inf else 2048)

        return find

    def _tree_finder(self, reference: np.ndarray, k: int) -> Find:
        tree = KDTree(self.dense[reference], balanced_tree=False)

        def find_part(part: np.ndarray) -> Found:
            distances, places = tree.query(self.dense[part], range(1, k + 1))
            check_squares(distances)
            return Found(distances.mean(axis=1), np.ones(len(part), bool), reference[places])

        return lambda rows, limit: self._in_chunks(find_part, rows, 4096)

    def _estimator_finder(self, reference: np.ndarray, estimator: Any, k: int, farthest: bool) -> Find:
        fitted = clone(estimator).fit(self.X[reference])
        asked = len(reference) if farthest else k

        def find_part(part: np.ndarray) -> Found:
            distances, places = fitted.kneighbors(self.X[part], n_neighbors=asked)
            return Found(distances[:, -k:].mean(axis=1), np.ones(len(part), bool), reference[places[:, -k:]])

        def find(rows: np.ndarray, limit: float) -> Found:
            step = max(1, _PAIRS // asked)
            with threadpool_limits(self.threads):  # scikit-learn's own searches run on OpenMP's and BLAS's threads
                return _join([find_part(rows[at : at + step]) for at in range(0, len(rows), step)])

        return find

    def _in_chunks(self, find: Callable[[np.ndarray], Found], rows: np.ndarray, largest: int) -> Found:
        """Work through `rows` in equal chunks, as many for each thread."""
        if len(rows) <= 32:
            return find(rows)
        chunks = min(len(rows) // 16, self.threads * -(-len(rows) // (self.threads * largest)))
        return _join(list(thread_map(find, np.array_split(rows, chunks), self.threads)))


def lowest(find: Find, rows: np.ndarray, count: int, *, bounds: bool) -> np.ndarray:
    """The `count` rows with the lowest scores, lowest first and then by position.

    With `bounds`, which only a search for the farthest gives, most other rows are ruled out without an exact score.
    """
    if not count:
        return rows[:0]
    scores, exact, _ = find(rows, -np.inf if bounds and count < len(rows) else np.inf)
    waiting = np.flatnonzero(~exact)
    waiting = waiting[np.argsort(scores[waiting])]
    batch = max(count, 256)
    while True:
        known = scores[exact]
        cut = np.partition(known, count - 1)[count - 1] if len(known) >= count else np.inf
        waiting = waiting[scores[waiting] <= cut]
        if not len(waiting):
            contenders = np.flatnonzero(scores <= cut)
            return rows[contenders[np.argsort(scores[contenders], kind="stable")[:count]]]
        now, waiting, batch = np.sort(waiting[:batch]), waiting[batch:], 2 * batch
        scores[now], exact[now], _ = find(rows[now], cut)


def _join(parts: list[Found]) -> Found:
    scores, exact, winners = zip(*parts, strict=True)
    return Found(np.concatenate(scores), np.concatenate(exact), None if winners[0] is None else np.concatenate(winners))


def _measure(X: Any) -> tuple[Csr, np.ndarray]:
    """A SciPy CSR matrix in the form that kernels take, and its rows' squared lengths. `X` is left as it is."""
    try:
        type(X)((X.data, X.indices, X.indptr), shape=X.shape).check_format()
    except ValueError as error:
        raise GluError(f"X is not a valid sparse matrix: {error}") from None
    indices, width = X.indices, X.shape[1]
    if width > max(X.nnz, 1 << 20):  # hashed features: most columns are empty
        columns, indices = np.unique(indices, return_inverse=True)
        width = len(columns)
    csr = Csr(*kernel_arrays(Csr(X.indptr, indices, X.data, width)), width)
    squares = np.empty(X.shape[0])
    if not square_lengths(csr.indptr, csr.indices, csr.data, np.full(width, -1), squares):
        X = X.copy()
        X.sum_duplicates()
        return _measure(X)
    check_squares(squares)
    return csr, squares
