"""The budget rule: share an exact number of rows among label sets, in favour of rare labels."""

import heapq
from numbers import Integral

import numpy as np

from ..core.arrays import sum_by
from ..core.labels import Labels


def count_budget(keep: float, n_rows: int) -> int:
    """The rows that `keep` asks for, as a fraction or a whole count: at least one, and at most all."""
    return min(int(keep), n_rows) if isinstance(keep, Integral) else max(1, round(keep * n_rows))


def budget_quotas(sets: Labels, sizes: np.ndarray, hashes: np.ndarray, budget: int) -> np.ndarray:
    """Each label set's quota. They add up to `budget`, and depend on the order of neither sets nor labels.

    `hashes` are the sets' content hashes, which settle ties and the order of sums.
    """
    order = np.lexsort((sets.levels, sizes, hashes))
    sets, sizes = sets.take(order), sizes[order]
    counts = sets.weighted_counts(sizes)
    quotas = np.empty_like(sizes)
    if budget >= len(sets):
        quotas[order] = _apportion(_weights(sets, sizes, counts), sizes, budget)
    else:
        quotas[order] = _one_each(sets, _worth(sets, sizes, counts), budget)
    return quotas


def _weights(sets: Labels, sizes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Size over the square root of the rarest label's row count. The empty set counts as the commonest."""
    rarest = np.maximum(sizes, counts.max(initial=0))
    np.minimum.at(rarest, sets.rows, counts[sets.indices])
    return sizes / np.sqrt(rarest)


def _worth(sets: Labels, sizes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Size times the summed rarity of all the set's labels: where a set gets one row at most, each label counts.

    Rarities are whole numbers, so the order of labels cannot change their sum.
    """
    rarities = np.rint(2.0**40 * np.maximum(counts, 1) ** -0.75).astype(np.int64)
    summed = sum_by(sets.rows, rarities[sets.indices], len(sets))
    return sizes * np.where(sets.levels > 0, summed, rarities.min()).astype(np.float64)


def _apportion(weights: np.ndarray, sizes: np.ndarray, budget: int) -> np.ndarray:
    """Quotas from 1 to the set's size, otherwise in proportion to `weights`, rounded by largest remainder."""
    low, high = 0.0, float((sizes / weights).max()) * 2
    for _ in range(64):
        middle = (low + high) / 2
        low, high = (middle, high) if np.clip(middle * weights, 1, sizes).sum() <= budget else (low, middle)
    exact = np.clip(low * weights, 1, sizes)
    quotas = exact.astype(np.int64)
    remainders = np.where(quotas < sizes, exact - quotas, -1)
    quotas[np.argsort(-remainders, kind="stable")[: budget - quotas.sum()]] += 1
    return quotas


def _one_each(sets: Labels, weights: np.ndarray, budget: int) -> np.ndarray:
    """One row for `budget` of the sets: first a greedy cover of the labels, then the heaviest of the rest."""
    heaviest = np.argsort(-weights, kind="stable")
    sets = sets.take(heaviest)
    chosen = np.zeros(len(sets), bool)
    uncovered = set(np.flatnonzero(sets.counts).tolist())
    queue = list(zip((-sets.levels).tolist(), range(len(sets)), strict=True))  # gains only fall, so these bound them
    heapq.heapify(queue)
    while uncovered and budget:
        bound, at = heapq.heappop(queue)
        gained = uncovered.intersection(sets.indices[sets.indptr[at] : sets.indptr[at + 1]].tolist())
        if len(gained) == -bound:
            chosen[at] = True
            uncovered -= gained
            budget -= 1
        elif gained:
            heapq.heappush(queue, (-len(gained), at))
    chosen[np.flatnonzero(~chosen)[:budget]] = True
    quotas = np.zeros(len(sets), np.int64)
    quotas[heaviest] = chosen
    return quotas
