"""LP-RUS: random undersampling of the large label sets."""

from typing import Any

import numpy as np

from ..core.arrays import ranks_in_runs
from ..core.labels import Labels
from ._base import SizedSampler

_REMOVED_SHARE = 0.25


class LabelSetUnderSampler(SizedSampler):
    """LP-RUS: remove equally many random rows from each label set above the mean size, none to below that size.

    Where `keep` asks for fewer rows than that leaves, the largest label sets then shrink first.

    Without `keep` it removes a quarter of the rows, or fewer if its rule stops sooner.

    References
    ----------
    Charte, Rivera, del Jesus and Herrera (2015). Addressing imbalance in multilabel classification: Measures and random
    resampling algorithms. https://doi.org/10.1016/j.neucom.2014.08.091

    Examples
    --------
    >>> LabelSetUnderSampler(keep=4).fit_resample(list("abcdef"), list("xxxxxy"))[1]
    ['x', 'x', 'x', 'y']
    """

    def _select(self, X: Any, labels: Labels) -> np.ndarray:
        n_rows, budget, generator = len(labels), self._budget(len(labels)), self._generator()
        sets, set_of_row = labels.label_sets()
        shuffled = generator.permutation(n_rows)
        by_set = np.argsort(set_of_row[shuffled], kind="stable")
        ranks = np.empty(n_rows, np.int64)  # a label set loses its highest ranks first
        ranks[by_set] = ranks_in_runs(set_of_row[shuffled][by_set])
        spare = ranks >= n_rows / len(sets)
        if budget is None:
            budget = n_rows - min(int(_REMOVED_SHARE * n_rows), int(spare.sum()))
        turns = np.where(spare, np.bincount(set_of_row)[set_of_row[shuffled]] - ranks, 2 * n_rows - ranks)
        # Among equal turns the order is random by label set, so that no set is favoured for its size or position.
        going = np.lexsort((generator.permutation(len(sets))[set_of_row[shuffled]], turns))
        return np.sort(shuffled[going[n_rows - budget :]])
