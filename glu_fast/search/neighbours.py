"""NearMiss-2 scores: how far rows are from their farthest reference rows, by cosine."""

import math
from typing import Any

import numpy as np

from ..core.vectors import Csr
from ._exact import SparseSearch, UnitSearch

APART = math.sqrt(2)  # the distance between rows that share no column


class Reference:
    """Unit-length or zero rows that other rows are scored against. Threads may share one, and it pickles."""

    def __init__(self, rows: Csr) -> None:
        size = _checked_size(rows)
        if not size:
            raise ValueError("A reference needs at least one row.")
        self.rows = rows
        self._search = SparseSearch(rows, np.arange(size), np.ones(size), farthest=True, signed=_signed(rows))

    def __reduce__(self) -> tuple[Any, ...]:
        return Reference, (self.rows,)

    def farthest(self, rows: Csr, k: int, limits: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mean of sqrt(2 - 2 dot) over its k farthest reference rows, and whether that score is exact.

        `rows` have the reference's columns and at most unit length. An exact score depends on nothing but the row's
        values and the reference's: not on the other rows, the limits, or the order of rows or columns. A row whose
        score is sure to exceed its limit may get a lower bound instead, itself above the limit; limits of -inf ask
        for the cheapest bounds. The work runs on the calling thread, without the GIL.
        """
        size = _checked_size(rows)
        if rows.n_columns != self.rows.n_columns:
            raise ValueError(f"The rows have {rows.n_columns} columns but the reference has {self.rows.n_columns}.")
        if k < 1:
            raise ValueError(f"k must be 1 or more; got {k}.")
        limits = np.broadcast_to(np.inf if limits is None else limits, size)
        k = min(k, self._search.size)
        found = self._search.find(rows, np.arange(size), np.ones(size), k, limits, signed=_signed(rows))
        return found.scores, found.exact

    def overlapping(self, rows: Any, among: np.ndarray, columns: np.ndarray, k: int) -> np.ndarray:
        """The places in `among` whose rows need `farthest`. Each other row is `APART` from k reference rows.

        Only the pattern and the signs of the sparse `rows` count, so they need no weights yet. Their column c is the
        reference's `columns[c]`.
        """
        search = self._search
        if search.signed or _signed(rows):
            return np.arange(len(among))
        return search.overlapping(rows.indptr, rows.indices, among, min(k, search.size), search.holders[columns])


class DenseReference:
    """A `Reference` for rows that are mostly not zero, such as embeddings. Its exact scores are the same."""

    def __init__(self, units: np.ndarray) -> None:
        self._search = UnitSearch(units)

    def farthest(self, units: np.ndarray, k: int, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`Reference.farthest` for a thousand or so float32 rows."""
        if units.shape[1] != self._search.units.shape[1]:
            raise ValueError(f"The rows have {units.shape[1]} columns, unlike the reference.")
        found = self._search.find(units, min(k, self._search.size), limits)
        return found.scores, found.exact


def _signed(rows: Any) -> bool:
    return bool(rows.data[rows.indptr[0] : rows.indptr[-1]].min(initial=0) < 0)


def _checked_size(rows: Csr) -> int:
    """The number of rows, once it is sure that kernels will stay inside the arrays."""
    indptr = rows.indptr
    if indptr[0] < 0 or indptr[-1] > min(len(rows.indices), len(rows.data)) or (indptr[1:] < indptr[:-1]).any():
        raise ValueError("The row offsets of a sparse matrix do not fit its values.")
    columns = rows.indices[indptr[0] : indptr[-1]]
    if len(columns) and columns.view(f"u{columns.itemsize}").max() >= rows.n_columns:
        raise ValueError(f"A sparse matrix of {rows.n_columns} columns has a value outside them.")
    return len(indptr) - 1
