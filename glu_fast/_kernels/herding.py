"""Herding: pick rows whose running sum tracks their bucket's mean vector."""

import numpy as np

from .jit import kernel

u64 = np.uint64  # unsigned positions spare the test for negative indices
POOL_PER_PICK = 8
MOST_CANDIDATES = 64
CANDIDATES_PER_BUCKET = 8192


@kernel(forceinline=True, _nrt=False)
def _add(rows: tuple, row: int, total: np.ndarray) -> None:
    indptr, indices, data = rows
    for at in range(u64(indptr[row]), u64(indptr[row + 1])):
        total[u64(indices[at])] += data[at]


@kernel(forceinline=True, _nrt=False)
def _dot(rows: tuple, row: int, vector: np.ndarray) -> np.float32:
    indptr, indices, data = rows
    total = np.float32(0)
    for at in range(u64(indptr[row]), u64(indptr[row + 1])):
        total += data[at] * vector[u64(indices[at])]
    return total


@kernel(_nrt=False)
def herd(
    rows: tuple,
    bucket_starts: np.ndarray,
    tied: np.ndarray,
    shares: np.ndarray,
    bonus: np.ndarray,
    fewest_candidates: int,
    kept: np.ndarray,
    scratch: tuple,
) -> None:
    """In each bucket, mark `shares[bucket]` more rows as `kept`, chosen among the `tied` ones.

    With t rows kept, the next is the candidate x with the largest `bonus` + x . ((t + 1) mean - their sum - x / 2);
    rows have unit length, so the last term is the same for all. Rows come in an order that content decides, and
    every sum and tie follows that order, so the picks depend on content alone. `whole` and `picked`, the sums over the
    bucket and over its kept rows, are zero between buckets.
    """
    indptr, indices, _ = rows
    whole, picked, pool, pull = scratch
    for bucket in range(len(shares)):
        share = shares[bucket]
        if not share:
            continue
        first, last = bucket_starts[bucket], bucket_starts[bucket + 1]
        n_pool = n_kept = n_rows = 0
        for row in range(first, last):
            _add(rows, row, whole)
            n_rows += indptr[row + 1] > indptr[row]
            if kept[row]:
                _add(rows, row, picked)
                n_kept += 1
            elif tied[row] and n_pool < POOL_PER_PICK * share:
                pool[n_pool] = row
                n_pool += 1
        for at in range(n_pool):
            pull[at] = _dot(rows, pool[at], whole) / max(n_rows, 1)
        candidates = min(max(CANDIDATES_PER_BUCKET // share, fewest_candidates), MOST_CANDIDATES)
        at = 0
        for step in range(n_kept + 1, n_kept + share + 1):
            best, best_gain = 0, -np.inf
            for _ in range(min(candidates, n_pool)):
                at = at + 1 if at + 1 < n_pool else 0
                gain = bonus[pool[at]] + step * pull[at] - _dot(rows, pool[at], picked)
                if gain > best_gain:
                    best, best_gain = at, gain
            kept[pool[best]] = True
            _add(rows, pool[best], picked)
            n_pool -= 1
            pool[best], pull[best] = pool[n_pool], pull[n_pool]
        if (indptr[last] - indptr[first]) * 8 > len(whole):
            for column in range(len(whole)):
                whole[column] = picked[column] = 0
        else:
            for entry in range(indptr[first], indptr[last]):
                whole[indices[entry]] = picked[indices[entry]] = 0
