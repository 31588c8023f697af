"""ML-ROS: random oversampling of the rare labels."""

from typing import Any

import numpy as np

from .._kernels.balancing import copy_in_rounds
from ..core.arrays import offsets
from ..core.checks import count_added
from ..core.labels import Labels
from ._base import SizedSampler
from ._minority import split_labels

_ADDED_SHARE = 0.25


class LabelOverSampler(SizedSampler):
    """ML-ROS: minority labels take turns to copy a random row, each until its imbalance ratio falls to the mean ratio.

    Every row stays, so `keep` is a factor of 1.0 or more, or a row count of at least the input's. Where it asks for
    more than the turns give, they start again from the new counts; once all labels are level, any row may be copied.

    Without `keep` it adds a quarter of the rows, or fewer if the turns end sooner.

    References
    ----------
    Charte, Rivera, del Jesus and Herrera (2015). Addressing imbalance in multilabel classification: Measures and random
    resampling algorithms. https://doi.org/10.1016/j.neucom.2014.08.091

    Examples
    --------
    >>> LabelOverSampler(keep=7).fit_resample(list("abcdef"), list("xxxxxy"))[0]
    ['a', 'b', 'c', 'd', 'e', 'f', 'f']
    """

    def _select(self, X: Any, labels: Labels) -> np.ndarray:
        n_rows, generator = len(labels), self._generator()
        wanted = count_added("ML-ROS", self.keep, n_rows, _ADDED_SHARE)
        counts, rows = labels.counts, [np.arange(n_rows)]
        bags = labels.rows[np.argsort(labels.indices, kind="stable")], offsets(counts)
        draws = generator.random(wanted)
        while len(draws):
            mean_ratio, minority, _ = split_labels(counts)
            generator.shuffle(minority)
            rows.append(copy_in_rounds(labels.indptr, labels.indices, counts, *bags, minority, mean_ratio, draws))
            draws = draws[len(rows[-1]) :]
            if self.keep is None:
                break
            if not len(rows[-1]):
                rows.append((draws * n_rows).astype(np.int64))
                break
        return np.sort(np.concatenate(rows))
