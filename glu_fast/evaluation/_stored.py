"""Scores that would not fit in memory, kept in a temporary file that reads by rows or by columns."""

from typing import IO

import numpy as np

from ._scores import row_chunks


class StoredScores:
    """Stands in for a float32 array, rows x labels, which is written and read in the runs of rows of `row_chunks`.

    Each run lies in the file label by label, so a block of columns takes one read from each run. A memory map would
    be shorter, but all of it would count as this process's memory.
    """

    dtype = np.dtype(np.float32)

    def __init__(self, file: IO[bytes], n_rows: int, width: int) -> None:
        self.shape = n_rows, width
        self._file = file

    def __setitem__(self, rows: slice, scores: np.ndarray) -> None:
        self._file.seek(rows.start * self.shape[1] * self.dtype.itemsize)
        self._file.write(scores.astype(self.dtype, copy=False).T.tobytes())

    def __getitem__(self, key: slice | tuple[slice, slice]) -> np.ndarray:
        """`[rows]` for one run of rows, or `[:, first:last]` for some columns of all rows."""
        if isinstance(key, slice):
            return np.ascontiguousarray(self._read(key, range(self.shape[1])))
        columns = range(self.shape[1])[key[1]]
        return np.concatenate([self._read(rows, columns) for rows in row_chunks(*self.shape)])

    def _read(self, rows: slice, columns: range) -> np.ndarray:
        height = rows.stop - rows.start
        self._file.seek((rows.start * self.shape[1] + columns.start * height) * self.dtype.itemsize)
        content = self._file.read(len(columns) * height * self.dtype.itemsize)
        return np.frombuffer(content, self.dtype).reshape(len(columns), height).T
