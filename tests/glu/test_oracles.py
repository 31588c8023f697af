"""The budget rule's quotas and herding, each against a plain restatement of its definition."""

import itertools
from collections import Counter

import numpy as np
import pytest
from sklearn.preprocessing import normalize

from glu_fast import GroupLevelUnderSampler
from glu_fast._kernels.herding import herd
from glu_fast.core.labels import as_labels
from glu_fast.glu.budget import budget_quotas

pytestmark = pytest.mark.kernel


def random_label_sets(rng):
    every = [names for level in range(4) for names in itertools.combinations("abcdefg", level)]
    sets = [every[at] for at in rng.choice(len(every), rng.integers(8, 40), replace=False)]
    return sets, np.ceil(rng.lognormal(2.5, 2, len(sets))).astype(np.int64)


def label_rows(sets, sizes):
    return {name: sum(size for names, size in zip(sets, sizes, strict=True) if name in names) for name in "abcdefg"}


def quotas_of(sets, sizes, budget):
    return budget_quotas(as_labels(list(map(set, sets))), sizes, np.arange(len(sets), dtype=np.uint64), budget)


def exact_shares(weights, sizes, budget):
    """The total is linear in the scale between the points where a set leaves 1 or reaches its size."""
    corners = np.sort(np.concatenate([1 / weights, sizes / weights]))
    totals = [sum(min(max(scale * w, 1), size) for w, size in zip(weights, sizes, strict=True)) for scale in corners]
    return np.clip(np.interp(budget, totals, corners) * weights, 1, sizes)


@pytest.mark.parametrize("seed", range(25))
def test_quotas_are_the_exact_shares_rounded_by_largest_remainder(seed):
    rng = np.random.default_rng(seed)
    sets, sizes = random_label_sets(rng)
    rows = label_rows(sets, sizes)
    rarest = [
        min(map(rows.get, names)) if names else max(size, *rows.values())
        for names, size in zip(sets, sizes, strict=True)
    ]
    for budget in (len(sets), *rng.integers(len(sets), sizes.sum(), 4).tolist(), int(sizes.sum())):
        quotas, exact = quotas_of(sets, sizes, budget), exact_shares(sizes / np.sqrt(rarest), sizes, budget)
        assert quotas.sum() == budget
        assert ((quotas >= 1) & (quotas <= sizes) & (abs(quotas - exact) < 1)).all()
        up, down = quotas > exact + 1e-6, quotas < exact - 1e-6
        assert (exact[up] % 1).min(initial=1) >= (exact[down] % 1).max(initial=0) - 1e-6


@pytest.mark.parametrize("seed", range(25))
def test_a_budget_below_the_label_sets_covers_the_labels_and_then_takes_the_worthiest(seed):
    rng = np.random.default_rng(seed)
    sets, sizes = random_label_sets(rng)
    rows = {name: count for name, count in label_rows(sets, sizes).items() if count}
    worth = [
        size * (sum(rows[name] ** -0.75 for name in names) or max(rows.values()) ** -0.75)
        for names, size in zip(sets, sizes, strict=True)
    ]
    order, uncovered = [], set(rows)
    while len(order) < len(sets):
        left = [at for at in range(len(sets)) if at not in order]
        order.append(max(left, key=lambda at: (len(uncovered & set(sets[at])), worth[at])))
        uncovered -= set(sets[order[-1]])
    for budget in range(1, len(sets)):
        assert np.flatnonzero(quotas_of(sets, sizes, budget)).tolist() == sorted(order[:budget])


def herded(vectors, count, kept=(), bonus=0):
    """Add the row that brings the kept rows' sum nearest to as many means, trying every row each time."""
    kept, mean = list(kept), vectors.mean(axis=0)
    for _ in range(count):
        misses = vectors[kept].sum(axis=0) + vectors - (len(kept) + 1) * mean
        costs = (misses**2).sum(axis=1) / 2 - bonus
        costs[kept] = np.inf
        kept.append(int(costs.argmin()))
    return sorted(kept)


@pytest.mark.parametrize("seed", range(10))
def test_the_kernel_makes_the_greedy_choice_in_each_bucket(seed):
    """Buckets are small enough here for every row to be a candidate at every step."""
    rng = np.random.default_rng(seed)
    starts, shares = np.array([0, 50, 60, 120]), np.array([9, 0, 20])
    vectors = normalize(rng.normal(0.3, 1, (120, 30))).astype(np.float32)
    kept, bonus = rng.random(120) < 0.1, rng.random(120) * (seed % 2)
    expected = [
        start + row
        for start, stop, share in zip(starts, starts[1:], shares, strict=False)
        for row in herded(vectors[start:stop].astype(float), share, np.flatnonzero(kept[start:stop]), bonus[start:stop])
    ]
    rows = np.arange(121) * 30, np.tile(np.arange(30, dtype=np.int32), 120), vectors.ravel()
    scratch = np.zeros(30, np.float32), np.zeros(30, np.float32), np.empty(120, np.int64), np.empty(120)
    herd(rows, starts, ~kept, shares, bonus, 8, kept, scratch)
    assert np.flatnonzero(kept).tolist() == expected


def test_the_sampler_herds_each_label_set():
    X, y = np.random.default_rng(0).normal(0.2, 1, (108, 16)), ["a"] * 60 + ["b"] * 40 + ["c"] * 8
    kept = GroupLevelUnderSampler(select="herding").fit(X, y).sample_indices_
    units = normalize(X)
    assert kept.tolist() == [*herded(units[:60], 10), *np.add(herded(units[60:100], 10), 60), *range(100, 108)]


def test_herding_a_large_label_set_tracks_its_mean_far_better_than_chance():
    X, y = np.random.default_rng(0).normal(0.2, 1, (10_400, 16)), ["a"] * 10_000 + ["b"] * 400
    units = normalize(X[:10_000])

    def miss(select):
        kept = GroupLevelUnderSampler(select=select).fit(X, y).sample_indices_
        assert Counter(y[row] for row in kept) == {"a": 480, "b": 400}
        return np.linalg.norm(units[kept[:480]].mean(axis=0) - units.mean(axis=0))

    assert miss("herding") < miss("random") / 3
