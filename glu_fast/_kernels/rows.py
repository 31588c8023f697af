"""Copy and measure the rows that GLU's passes hold."""

import numpy as np

from .hashing import _ODD, mix
from .intrinsics import prefetch
from .jit import kernel

u64 = np.uint64  # unsigned positions spare the test for negative indices
RARE = 0xFFFF  # the code of every term that is not among the common ones
_AHEAD = 8  # rows, for prefetching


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


@kernel(forceinline=True, _nrt=False)
def _start_row(matrix: np.ndarray, row: np.uint64) -> tuple[np.uint64, float]:
    """A row's hash and squared length before its first entry."""
    n_entries = 0
    for column in range(matrix.shape[1]):
        n_entries += matrix[row, column] != 0
    state = mix(mix(u64(0), _ODD), u64(8 * n_entries))
    return state if n_entries else mix(state, u64(0)), 0.0


@kernel(forceinline=True, _nrt=False)
def _add_entry(matrix: np.ndarray, bits: np.ndarray, row: np.uint64, column: int, so_far: tuple) -> tuple:
    """A row's hash and squared length after one more column."""
    state, square = so_far
    value = np.float64(matrix[row, column])
    if value != 0:
        state = mix(state, u64(bits[row, column]) << u64(32) | u64(column))
    return state, square + value * value


@kernel(_nrt=False)
def measure_dense(matrix: np.ndarray, bits: np.ndarray, hashes: np.ndarray, squares: np.ndarray) -> None:
    """Fill in each row's squared length, and the hash that `hash_rows` gives its packed non-zero entries.

    `bits` is the float32 `matrix` seen as uint32. A packed entry is a column and a value, in eight bytes. Each step of
    a hash waits for the last, so three rows go side by side.
    """
    last = len(matrix) - 1
    for first in range(0, len(matrix), 3):
        rows = u64(first), u64(min(first + 1, last)), u64(min(first + 2, last))
        one, two, three = _start_row(matrix, rows[0]), _start_row(matrix, rows[1]), _start_row(matrix, rows[2])
        for column in range(matrix.shape[1]):
            one = _add_entry(matrix, bits, rows[0], column, one)
            two = _add_entry(matrix, bits, rows[1], column, two)
            three = _add_entry(matrix, bits, rows[2], column, three)
        for at, (state, square) in enumerate((one, two, three)):
            hashes[rows[at]], squares[rows[at]] = mix(state, _ODD), square
