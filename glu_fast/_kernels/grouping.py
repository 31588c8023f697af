"""Group equal rows of a sparse 0/1 matrix."""

import numpy as np

from .hashing import mix
from .jit import kernel


@kernel
def group_rows(indptr: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, and each group's first row. Rows share a group only if all their indices are equal."""
    n_rows = len(indptr) - 1
    size = 2
    while size < 2 * n_rows:
        size *= 2
    slots = np.zeros(size, np.int32)  # group + 1
    groups = np.empty(n_rows, np.int32)
    first_rows = np.empty(n_rows, np.int64)
    n_groups = 0
    for row in range(n_rows):
        start, level = indptr[row], indptr[row + 1] - indptr[row]
        state = np.uint64(0)
        for at in range(start, start + level):
            state = mix(state, np.uint64(indices[at]))
        slot = np.int64(state >> np.uint64(1)) & (size - 1)
        while slots[slot]:
            other = first_rows[slots[slot] - 1]
            same = indptr[other + 1] - indptr[other] == level
            for step in range(level if same else 0):
                same &= indices[start + step] == indices[indptr[other] + step]
            if same:
                break
            slot = (slot + 1) & (size - 1)
        if not slots[slot]:
            first_rows[n_groups] = row
            n_groups += 1
            slots[slot] = n_groups
        groups[row] = slots[slot] - 1
    return groups, first_rows[:n_groups]
