"""Fresh rows for each epoch, under the quotas of GLU's budget rule."""

from __future__ import annotations

import numpy as np

from glu_fast.core.arrays import offsets, ranks_in_runs
from glu_fast.core.labels import Labels
from glu_fast.glu.budget import budget_quotas


def draw_epochs(labels: Labels, budget: int, epochs: int, seed: int) -> np.ndarray:
    """Row positions, epochs x budget. Each label set gives its quota, and repeats a row only after all its others."""
    random = np.random.default_rng(seed)
    sets, set_of_row = labels.label_sets()
    sizes = np.bincount(set_of_row)
    shuffled = random.permutation(len(labels))
    queues = shuffled[np.argsort(set_of_row[shuffled], kind="stable")]  # set after set, each in a random order
    starts = offsets(sizes)
    given = np.zeros(len(sizes), np.int64)
    draws = np.empty((epochs, budget), np.int64)
    for epoch in range(epochs):
        ties = random.integers(2**63, size=len(sizes), dtype=np.uint64)
        quotas = budget_quotas(sets, sizes, ties, budget)
        set_of_draw = np.repeat(np.arange(len(sizes)), quotas)
        places = (given[set_of_draw] + ranks_in_runs(set_of_draw)) % sizes[set_of_draw]
        draws[epoch] = queues[starts[set_of_draw] + places]
        given += quotas
    return draws
