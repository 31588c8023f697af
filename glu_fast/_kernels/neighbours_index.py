"""Measure sparse rows, and index blocks of reference rows by column."""

import numpy as np

from .intrinsics import count_bits
from .jit import kernel

STRIP = 64  # reference rows whose dot products are summed side by side, in vector registers
_EVERY_ROW = np.uint64(2**STRIP - 1)


@kernel
def square_lengths(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, last_row: np.ndarray, squares: np.ndarray
) -> bool:
    """Fill `squares`, and say whether every row holds each column once. `last_row` starts as -1 for each column."""
    repeats = 0
    for row in range(len(squares)):
        total = 0.0
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column = np.uint32(indices[at])
            repeats += last_row[column] == row
            last_row[column] = row
            total += np.float64(data[at]) * np.float64(data[at])
        squares[row] = total
    return repeats == 0


@kernel
def dot_with_sum(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, rows: np.ndarray, total: np.ndarray, dots: np.ndarray
) -> None:
    """Add `rows` into `total`, and fill `dots` with the dot product of each and that sum."""
    for row in rows:
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total[np.uint32(indices[at])] += data[at]
    for place in range(len(rows)):
        dot = 0.0
        for at in range(np.uint64(indptr[rows[place]]), np.uint64(indptr[rows[place] + 1])):
            dot += total[np.uint32(indices[at])] * data[at]
        dots[place] = dot


@kernel
def find_overlapping(
    indptr: np.ndarray, indices: np.ndarray, rows: np.ndarray, holders: np.ndarray, most: int, found: np.ndarray
) -> int:
    """List the places in `rows` that share a column with more than `most` reference rows; return how many.

    `holders` has, for each column, one bit for each reference row that holds it.
    """
    count = 0
    for place in range(len(rows)):
        row = np.uint64(rows[place])
        touched = np.uint64(0)
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + np.uint64(1)])):
            touched |= holders[np.uint32(indices[at])]
            if touched == _EVERY_ROW:
                break
        found[count] = place
        count += count_bits(touched) > most
    return count


@kernel
def count_columns(
    indptr: np.ndarray, indices: np.ndarray, rows: np.ndarray, counts: np.ndarray, columns: np.ndarray
) -> int:
    """Count the `rows` that hold each column, list the columns that occur, and return how many do."""
    distinct = 0
    for row in rows:
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column = np.uint32(indices[at])
            columns[distinct] = column
            distinct += counts[column] == 0
            counts[column] += 1
    return distinct


@kernel
def fill_block(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    rows: np.ndarray,
    lengths: np.ndarray,
    entries: np.ndarray,
    strips: np.ndarray,
    ends: np.ndarray,
    owners: np.ndarray,
    values: np.ndarray,
) -> None:
    """Store `rows`, scaled to unit length, by column.

    A column with entry e > 0 is `strips[:, e - 1]`. One with entry -e is a list of `owners` and `values`, which starts
    at `ends[e]` on entry and ends there on return.
    """
    for place in range(len(rows)):
        scale = 1 / lengths[place] if lengths[place] else 0.0
        for at in range(np.uint64(indptr[rows[place]]), np.uint64(indptr[rows[place] + 1])):
            entry = entries[np.uint32(indices[at])]
            if entry > 0:
                strips[place // STRIP, entry - 1, place % STRIP] = data[at] * scale
            else:
                owners[ends[-entry]] = place
                values[ends[-entry]] = data[at] * scale
                ends[-entry] += 1
