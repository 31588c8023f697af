"""Copy and measure the rows that GLU's passes hold."""

from __future__ import annotations

import numpy as np

from .hashing import _ODD, mix
from .intrinsics import prefetch
from .jit import kernel

u64 = np.uint64  # unsigned positions spare the test for negative indices
RARE = 0xFFFF  # the code of every term that is not among the common ones
_AHEAD = 8  # rows, for prefetching
_SIDE_BY_SIDE = 8  # rows; each step of a hash waits for the last, so one row alone leaves the processor idle


@kernel(_nrt=False)
def copy_rows(
    starts: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    new_indptr: np.ndarray,
    new_indices: np.ndarray,
    new_data: np.ndarray,
) -> None:
    """Fill a sparse matrix with the rows that begin at `starts` in another."""
    for row in range(len(starts)):
        ahead = starts[min(row + _AHEAD, len(starts) - 1)]
        for entry in (ahead, ahead + 16, ahead + 32):
            prefetch(indices, entry)
        prefetch(data, ahead)
        source, target = u64(starts[row]), u64(new_indptr[row])
        for step in range(u64(new_indptr[row + 1] - new_indptr[row])):
            new_indices[target + step] = indices[source + step]
            new_data[target + step] = data[source + step]


@kernel(_nrt=False)
def encode_entries(
    ids: np.ndarray, counts: np.ndarray, n_common: int, codes: np.ndarray, small_counts: np.ndarray
) -> bool:
    """Narrow each entry's id to a code and its count to a byte. Say whether every count fitted."""
    fits = True
    for at in range(len(ids)):
        codes[at] = ids[at] if ids[at] < n_common else RARE
        small_counts[at] = np.int32(counts[at])
        fits &= counts[at] <= 255
    return fits


@kernel(_nrt=False)
def decode_rows(
    lengths: np.ndarray,
    codes: np.ndarray,
    counts: np.ndarray,
    rare_ids: np.ndarray,
    targets: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
) -> None:
    """Copy coded rows into a sparse matrix, each to the entry that `targets` gives. `RARE` reads the next rare id."""
    source, n_rare = u64(0), 0
    for row in range(len(lengths)):
        ahead = targets[min(row + _AHEAD, len(lengths) - 1)]
        for entry in (ahead, ahead + 16, ahead + 32):
            prefetch(indices, entry)
        prefetch(data, ahead)
        target, length, rare = u64(targets[row]), u64(lengths[row]), False
        for step in range(length):
            indices[target + step] = codes[source + step]
            data[target + step] = counts[source + step]
            rare |= codes[source + step] == RARE
        for step in range(length if rare else u64(0)):
            if codes[source + step] == RARE:
                indices[target + step] = rare_ids[n_rare]
                n_rare += 1
        source += length


@kernel(_nrt=False)
def count_holders(indices: np.ndarray, holders: np.ndarray) -> None:
    """Count the entries of each column."""
    for column in indices:
        holders[u64(column)] += 1


@kernel(_nrt=False)
def measure_dense(matrix: np.ndarray, bits: np.ndarray, hashes: np.ndarray, squares: np.ndarray) -> None:
    """Fill in each row's squared length, and the hash that `hash_rows` gives its packed non-zero entries.

    `bits` is the float32 `matrix` seen as uint32. A packed entry is a column and a value, in eight bytes.
    """
    n_rows, n_columns = matrix.shape
    for first in range(0, n_rows, _SIDE_BY_SIDE):
        rows = range(u64(first), u64(min(first + _SIDE_BY_SIDE, n_rows)))
        for row in rows:
            n_entries = 0
            for column in range(n_columns):
                n_entries += matrix[row, column] != 0
            hashes[row] = mix(mix(u64(0), _ODD), u64(8 * n_entries))
            if not n_entries:
                hashes[row] = mix(hashes[row], u64(0))
            squares[row] = 0
        for column in range(n_columns):
            for row in rows:
                value = np.float64(matrix[row, column])
                if value != 0:
                    hashes[row] = mix(hashes[row], u64(bits[row, column]) << u64(32) | u64(column))
                    squares[row] += value * value
        for row in rows:
            hashes[row] = mix(hashes[row], _ODD)
