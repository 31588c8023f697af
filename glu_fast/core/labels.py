"""The labels of many rows, in the one form that every part of glu-fast takes."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from glu_serving.errors import GluError

from .arrays import offsets, sum_by, take_spans
from .tensors import without_tensor
from .written_lists import COLLECTION, parse_collection

_CONTAINERS = (list, tuple, set, frozenset, np.ndarray)
_TRUTH = {"0": 0, "1": 1, "false": 0, "true": 1, "": 0}


@dataclass(frozen=True, eq=False)
class Labels:
    """A sparse 0/1 matrix with named columns. Row i holds `indices[indptr[i]:indptr[i + 1]]`, ascending, once each."""

    indptr: np.ndarray  # int64
    indices: np.ndarray  # int32
    names: tuple[str, ...]

    @classmethod
    def from_pairs(cls, rows: np.ndarray, columns: np.ndarray, n_rows: int, names: Sequence[str]) -> Labels:
        """Build from (row, column) pairs in any order; repeats count once."""
        keys = np.asarray(rows, np.int64) << 32 | columns
        if not (keys[1:] > keys[:-1]).all():
            keys.sort()
            keys = keys[np.r_[True, keys[1:] != keys[:-1]]]
        return cls(offsets(np.bincount(keys >> 32, minlength=n_rows)), keys.astype(np.int32), tuple(names))

    @classmethod
    def concat(cls, parts: Sequence[Labels]) -> Labels:
        """Stack rows, matching columns by name."""
        names = tuple(dict.fromkeys(chain.from_iterable(part.names for part in parts)))
        parts = [part.align(names) for part in parts]
        indptr = offsets(np.concatenate([part.levels for part in parts]))
        return cls(indptr, np.concatenate([part.indices for part in parts]), names)

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def levels(self) -> np.ndarray:
        """How many labels each row has."""
        return np.diff(self.indptr)

    @property
    def counts(self) -> np.ndarray:
        """How many rows each label has."""
        return np.bincount(self.indices, minlength=len(self.names))

    @property
    def rows(self) -> np.ndarray:
        """The row of each entry of `indices`."""
        return np.repeat(np.arange(len(self)), self.levels)

    def weighted_counts(self, sizes: np.ndarray) -> np.ndarray:
        """`counts`, where row i stands for `sizes[i]` rows, as a label set does."""
        return sum_by(self.indices, sizes[self.rows], len(self.names))

    def names_of(self, row: int) -> tuple[str, ...]:
        """The names of one row's labels."""
        return tuple(self.names[column] for column in self.indices[self.indptr[row] : self.indptr[row + 1]])

    def take(self, rows: np.ndarray) -> Labels:
        """The rows at these positions."""
        indptr, entries = take_spans(self.indptr, rows)
        return Labels(indptr, self.indices[entries], self.names)

    def align(self, names: Sequence[str]) -> Labels:
        """The same rows with exactly these columns. Labels that are not among `names` are left out."""
        if tuple(names) == self.names:
            return self
        position = {name: column for column, name in enumerate(names)}
        columns = np.array([position.get(name, -1) for name in self.names], np.int32)[self.indices]
        known = columns >= 0
        return Labels.from_pairs(self.rows[known], columns[known], len(self), names)

    def label_sets(self) -> tuple[Labels, np.ndarray]:
        """The distinct label sets, in order of first appearance, and each row's position among them."""
        from .._kernels.grouping import group_rows

        set_of_row, first_rows = group_rows(self.indptr, self.indices)
        return self.take(first_rows), set_of_row

    def to_dense(self) -> np.ndarray:
        """A boolean array, rows x labels."""
        dense = np.zeros((len(self), len(self.names)), bool)
        dense[self.rows, self.indices] = True
        return dense

    def to_sparse(self) -> Any:
        """A SciPy CSR array of int8, rows x labels."""
        from scipy.sparse import csr_array

        ones = np.ones(len(self.indices), np.int8)
        return csr_array((ones, self.indices, self.indptr), shape=(len(self), len(self.names)))


def as_labels(y: Any) -> Labels:
    """Read a 0/1 matrix, tensor or data frame, lists of label names (also written as strings), or one class a row."""
    y = without_tensor(y)
    if isinstance(y, Labels):
        return y
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(y):
        matrix = y.tocsr().tocoo()
        names = [str(column) for column in range(y.shape[1])]
        _check_binary(matrix.data, matrix.row, matrix.col, names)
        ones = matrix.data != 0
        return Labels.from_pairs(matrix.row[ones], matrix.col[ones], y.shape[0], names)
    if hasattr(y, "columns"):
        names = [str(name) for name in getattr(y, "column_names", y.columns)]
        if len(set(names)) < len(names):
            raise GluError("Two label columns have the same name.")
        matrix = np.asarray(y)
        is_one_column = matrix.ndim == 2 and len(names) == 1 and matrix.dtype == object
        if is_one_column and any(isinstance(cell, (str, *_CONTAINERS)) for cell in matrix[:100, 0]):
            return _from_lists(matrix[:, 0].tolist())
        return _from_matrix(matrix, names)
    if isinstance(y, np.ndarray) and y.ndim == 2 and y.dtype.kind not in "US":
        return _from_matrix(np.asarray(y), [str(column) for column in range(y.shape[1])])
    if isinstance(y, str | dict) or not hasattr(y, "__len__"):
        raise GluError(f"y must be a 0/1 matrix, a data frame or lists of label names; got {type(y).__name__}.")
    return _from_lists(cells_of(y))


def cells_of(column: Any) -> list[Any]:
    """The cells of a column, as Python values."""
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(column, method):
            return getattr(column, method)()
    return list(column)


def _check_binary(values: np.ndarray, rows: np.ndarray, columns: np.ndarray, names: Sequence[str]) -> None:
    wrong = np.flatnonzero((values != 0) & (values != 1))
    if len(wrong):
        at = wrong[0]
        raise GluError(f"y must hold only 0 and 1, but row {rows[at]}, column {names[columns[at]]} holds {values[at]}.")


def _from_matrix(matrix: np.ndarray, names: Sequence[str]) -> Labels:
    try:
        rows, columns = np.divmod(np.flatnonzero(matrix != 0), max(1, len(names)))
    except TypeError:
        raise GluError("y must hold only 0 and 1, but it has missing values.") from None
    _check_binary(matrix[rows, columns], rows, columns, names)
    return Labels.from_pairs(rows, columns, len(matrix), names)


def _from_lists(y: Sequence[Any]) -> Labels:
    """Rows of names or ids. Equally long rows of nothing but 0 and 1 are a matrix written as lists."""
    y = without_tensor(y)
    kinds = set(map(type, y))
    if kinds & {str, np.str_} and (written := _from_written_lists(y)) is not None:
        return written
    if not kinds <= set(_CONTAINERS):
        y = [row if isinstance(row, _CONTAINERS) else () if row is None or row != row else (row,) for row in y]
        is_matrix = False
    else:
        is_matrix = len(y) > 0 and not isinstance(y[0], set | frozenset)
    levels = np.fromiter(map(len, y), np.int64, len(y))
    values = list(chain.from_iterable(y))
    try:
        distinct = sorted(set(values))
    except TypeError:
        raise GluError("The label names in y must be all strings or all numbers.") from None
    if is_matrix and levels.min() == levels.max() > 1 and not isinstance(distinct[0], str) and {0, 1} & set(distinct):
        matrix = np.array(values).reshape(len(y), -1)
        ordered = np.sort(matrix, axis=1)
        if set(distinct) <= {0, 1} or (ordered[:, 1:] == ordered[:, :-1]).any():  # a row of ids repeats none
            return as_labels(matrix)
    if is_matrix and any(isinstance(value, float | np.floating) and 0 < value < 1 for value in distinct):
        raise GluError("y holds fractions, not 0 and 1. Cut them first, as with y >= 0.5.")
    position = {value: column for column, value in enumerate(distinct)}
    columns = np.fromiter(map(position.__getitem__, values), np.int32, len(values))
    return Labels.from_pairs(np.repeat(np.arange(len(y)), levels), columns, len(y), [str(v) for v in distinct])


def _from_written_lists(y: Sequence[Any]) -> Labels | None:
    """Lists that are held as strings, as pandas leaves them after reading a CSV file. None if no string is one."""
    strings = {row for row in y if isinstance(row, str)}
    written = set(filter(re.compile(COLLECTION).match, strings))
    if not written:
        return None
    parsed = {
        cell: _written_items(cell) if cell in written else [cell.strip()] if cell.strip() else [] for cell in strings
    }
    if all(re.fullmatch(r"-?[0-9]*\.?[0-9]+|True|False", item) for items in parsed.values() for item in items):
        parsed = {cell: list(map(_as_number, items)) for cell, items in parsed.items()}
    rows = [parsed[row] if isinstance(row, str) else list(row) if isinstance(row, _CONTAINERS) else [] for row in y]
    filled = np.flatnonzero(list(map(len, rows)))  # an empty cell among vectors has no label
    labels = _from_lists([rows[at] for at in filled])
    return Labels.from_pairs(filled[labels.rows], labels.indices, len(rows), labels.names)


def _written_items(cell: str) -> list[Any]:
    try:
        items = parse_collection(cell)
        if isinstance(items, dict):
            return [name for name, value in items.items() if _TRUTH[value.lower().removesuffix(".0")]]
    except ValueError, KeyError:
        raise GluError("A string in y is not a flat list of names, or an object of name to 0/1.") from None
    return [item.strip() for item in items if item.strip()]


def _as_number(item: str) -> float:
    number = float(_TRUTH.get(item.lower(), item))
    return int(number) if number.is_integer() else number
