"""Fresh rows for each epoch, under the quotas of GLU's budget rule."""

from __future__ import annotations

import numpy as np

from glu_fast.core.arrays import ranks_in_runs
from glu_fast.core.labels import Labels
from glu_fast.glu.budget import budget_quotas


def draw_epochs(labels: Labels, budget: int, epochs: int, seed: int) -> np.ndarray:
    """Row positions, epochs x budget. No epoch has a row twice, and a row comes again only after all of its label set.

    The quotas are those of the whole run, in which each row is on offer once an epoch. So a common label set gives
    other rows each time, and a rare one gives the same rows again.
    """
    random = np.random.default_rng(seed)
    sets, set_of_row = labels.label_sets()
    sizes = np.bincount(set_of_row)
    ties = random.integers(2**63, size=len(sizes), dtype=np.uint64)
    quotas = budget_quotas(sets, sizes * epochs, ties, budget * epochs)
    shuffled = random.permutation(len(labels))
    rows = shuffled[np.argsort(set_of_row[shuffled], kind="stable")]  # set after set, each in a random order
    owners = set_of_row[rows]
    each, extra = np.divmod(quotas, sizes)
    times = each[owners] + (ranks_in_runs(owners) < extra[owners])
    return np.repeat(rows, times).reshape(budget, epochs).T  # dealt to the epochs in turn, like cards
