"""Fresh rows for each epoch, under the quotas of GLU's budget rule."""

import numpy as np

from glu_fast.core.arrays import offsets, ranks_in_runs
from glu_fast.core.labels import Labels
from glu_fast.glu.budget import budget_quotas


def draw_epochs(labels: Labels, rows: np.ndarray, budget: int, epochs: int, seed: int) -> np.ndarray:
    """Positions from among `rows`, epochs x budget.

    No epoch has a row twice, and a row comes again only after all of its label set.
    The quotas are those of the whole run, in which each row is on offer once an epoch. So a common label set gives
    other rows each time, and a rare one gives the same rows again.
    """
    random = np.random.default_rng(seed)
    sets, set_of_row = labels.label_sets()
    sizes = np.bincount(set_of_row[rows])
    present = np.flatnonzero(sizes)
    sets, sizes = sets.take(present), sizes[present]
    ties = random.integers(2**63, size=len(sizes), dtype=np.uint64)
    quotas = budget_quotas(sets, sizes * epochs, ties, budget * epochs)

    rows = random.permutation(rows)
    rows = rows[np.argsort(set_of_row[rows], kind="stable")]  # set after set, each in a random order
    owners = np.repeat(np.arange(len(sizes)), np.minimum(quotas, sizes))  # the set of each row that is drawn
    ranks = ranks_in_runs(owners)
    each, extra = np.divmod(quotas, sizes)
    drawn = np.repeat(rows[offsets(sizes)[owners] + ranks], each[owners] + (ranks < extra[owners]))
    return drawn.reshape(budget, epochs).T  # dealt to the epochs in turn, like cards
