"""The mean distance from a row to all rows of other label sets, as in the GLU paper's worked example."""

import numpy as np

from .jit import kernel

_UNIT = 2.0**40  # distances are added in fixed point, so the order of the other rows does not matter


@kernel
def mean_distances(rows: tuple, row_sets: np.ndarray, postings: tuple, other_sets: np.ndarray) -> np.ndarray:
    """`postings` is the transpose of the other rows. With no row of another label set, the distance is 0."""
    indptr, indices, data = rows
    starts, others, weights = postings
    means = np.zeros(len(row_sets))
    dots = np.zeros(len(other_sets))
    for row in range(len(row_sets)):
        for at in range(indptr[row], indptr[row + 1]):
            for entry in range(np.uint64(starts[indices[at]]), np.uint64(starts[indices[at] + 1])):
                dots[np.uint64(others[entry])] += np.float64(data[at]) * weights[entry]
        total = count = np.int64(0)
        for other in range(len(dots)):
            counted = np.int64(other_sets[other] != row_sets[row])
            total += counted * np.int64(np.sqrt(max(2 - 2 * dots[other], 0.0)) * _UNIT)
            count += counted
            dots[other] = 0
        means[row] = total / _UNIT / count if count else 0
    return means
