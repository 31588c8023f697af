"""Rows of a feature matrix, which the passes take in place of texts.

A mostly empty matrix is packed: each row becomes the bytes of its non-zero entries, and travels as a text would. A
dense one, such as embeddings, stays where it is. The same values are kept either way.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError

from .._kernels.rows import measure_dense
from .._support.threads import thread_map
from ..core.arrays import offsets, scramble
from ..core.terms import Vocabulary
from ..core.texts import buffers
from .counts import Counts

_ENTRY = np.dtype([("column", "<u4"), ("value", "<f4")])
_KEYS_AT_A_TIME = 1 << 16
_SAMPLED_ROWS = 256


@dataclass(frozen=True)
class DenseRows:
    """Some rows of a float32 matrix, by position. `row_hashes` and `scales` have an entry for every row of it."""

    matrix: np.ndarray
    row_hashes: np.ndarray
    scales: np.ndarray  # what gives a row unit length; 0 for a row of zeros
    rows: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, spans: Iterable[slice], n_jobs: int | None) -> DenseRows:
        """All rows of `features`, which threads measure span by span."""
        with np.errstate(over="ignore"):
            matrix = np.ascontiguousarray(features, np.float32).view()
        matrix.flags.writeable = False  # one kernel signature, whoever owns the memory
        hashes, squares = np.empty(len(matrix), np.uint64), np.empty(len(matrix))
        bits = matrix.view(np.uint32)

        def measure(span: slice) -> None:
            measure_dense(matrix[span], bits[span], hashes[span], squares[span])

        list(thread_map(measure, spans, n_jobs))
        if not (finite := np.isfinite(squares)).all():
            row = int(finite.argmin())
            raise _not_finite(features[row, np.isfinite(matrix[row]).argmin()], row)
        scales = 1 / np.sqrt(np.where(squares > 0, squares, np.inf))
        return cls(matrix, hashes, scales.astype(np.float32), np.arange(len(matrix)))

    @classmethod
    def join(cls, parts: Sequence[DenseRows]) -> DenseRows:
        """The rows of all `parts`, which come from one matrix."""
        return replace(parts[0], rows=np.concatenate([part.rows for part in parts]))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        return len(self) * self.matrix.strides[0]

    @property
    def hashes(self) -> np.ndarray:
        """The content hash of each row."""
        return self.row_hashes[self.rows]

    @property
    def keys(self) -> np.ndarray:
        """The key of each column."""
        return _column_keys(np.arange(self.matrix.shape[1]))

    @property
    def empty(self) -> np.ndarray:
        """Which rows are all zero."""
        return self.scales[self.rows] == 0

    def take(self, rows: np.ndarray | slice) -> DenseRows:
        """The rows at these positions."""
        return replace(self, rows=self.rows[rows])

    def units(self) -> np.ndarray:
        """The rows, scaled to unit length."""
        units = self.matrix.take(self.rows, axis=0)
        units *= self.scales[self.rows, None]
        return units

    def to_counts(self, wanted: np.ndarray | None = None) -> Counts:
        """The same rows as a sparse matrix. Those outside the mask `wanted` are left empty."""
        wanted = np.ones(len(self), bool) if wanted is None else wanted
        values = self.matrix.take(self.rows[wanted], axis=0)
        present = values != 0
        lengths = np.zeros(len(self), np.int64)
        lengths[wanted] = present.sum(axis=1)
        columns: np.ndarray = np.broadcast_to(np.arange(values.shape[1], dtype=np.int32), values.shape)
        return Counts(offsets(lengths), columns[present], values[present], values.shape[1])


def is_dense(features: Any) -> bool:
    """Whether most values of this matrix are not zero, to judge by a sample of its rows."""
    if not isinstance(features, np.ndarray):
        return False
    sample = features[:: 1 + len(features) // _SAMPLED_ROWS]
    return 2 * int(np.count_nonzero(sample)) > sample.size


def pack(features: Any, first_row: int) -> pa.Array:
    """Each row of a CSR matrix or an array as the bytes of its non-zero entries. `first_row` is for messages."""
    if isinstance(features, np.ndarray):
        n_rows, n_columns = features.shape
        starts, columns, values = np.arange(n_rows + 1) * n_columns, np.arange(n_columns), features
    else:
        features = features.copy()
        features.sum_duplicates()
        starts, columns, values = features.indptr.astype(np.int64), features.indices, features.data
    entries = np.empty(values.shape, _ENTRY)
    with np.errstate(over="ignore"):
        entries["column"], entries["value"] = columns, values
    entries = entries.reshape(-1)
    if not (finite := np.isfinite(entries["value"])).all():
        at = finite.argmin()
        raise _not_finite(values.flat[at], first_row + int(np.searchsorted(starts, at, "right")) - 1)
    if len(zeros := np.flatnonzero(entries["value"] == 0)):
        starts = starts - np.searchsorted(zeros, starts)
        entries = np.delete(entries.view(np.uint64), zeros)
    arrays = [None, pa.py_buffer(starts * _ENTRY.itemsize), pa.py_buffer(entries.view(np.uint8))]
    return pa.Array.from_buffers(pa.large_binary(), len(starts) - 1, arrays)


def is_packed(rows: pa.Array) -> bool:
    """Whether these rows are features, not texts."""
    return rows.type == pa.large_binary()


def unpack(sources: Sequence[tuple[pa.Array, np.ndarray]], columns: Vocabulary) -> Counts:
    """The packed rows at given positions of Arrow arrays. `columns` learns the columns that they use."""
    data, starts = buffers(pa.concat_arrays([rows.take(picks) for rows, picks in sources]))
    entries = data[: starts[-1]].view(_ENTRY)
    runs = np.array_split(entries["column"], 1 + len(entries) // _KEYS_AT_A_TIME)
    ids = np.concatenate([columns.add(_column_keys(run)) for run in runs])
    return Counts(starts // _ENTRY.itemsize, ids, entries["value"].copy(), columns.size)


def _column_keys(columns: np.ndarray) -> np.ndarray:
    return scramble(~columns.astype(np.uint64))  # ~: never the key of a label


def _not_finite(value: float, row: int) -> GluError:
    return GluError(f"X holds {value} in row {row}. Features must be finite as float32.")
