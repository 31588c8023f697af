"""ML-RUS: random undersampling that spares the rare labels."""

from typing import Any

import numpy as np

from ..core.labels import Labels
from ._base import SizedSampler
from ._minority import has_any, split_labels

_REMOVED_SHARE = 0.25


class LabelUnderSampler(SizedSampler):
    """ML-RUS: remove random rows among those with no minority label, one whose imbalance ratio is over the mean.

    Where `keep` asks for fewer rows than have a minority label, those go at random too.

    Without `keep` it removes a quarter of the rows, or fewer if its rule stops sooner.

    References
    ----------
    Charte, Rivera, del Jesus and Herrera (2015). Addressing imbalance in multilabel classification: Measures and random
    resampling algorithms. https://doi.org/10.1016/j.neucom.2014.08.091

    Examples
    --------
    >>> LabelUnderSampler(keep=4).fit_resample(list("abcdef"), list("xxxxxy"))[1]
    ['x', 'x', 'x', 'y']
    """

    def _select(self, X: Any, labels: Labels) -> np.ndarray:
        n_rows, budget, generator = len(labels), self._budget(len(labels)), self._generator()
        ordinary = ~has_any(labels, split_labels(labels.counts).minority)
        if budget is None:
            budget = n_rows - min(int(_REMOVED_SHARE * n_rows), int(ordinary.sum()))
        shuffled = generator.permutation(n_rows)
        return np.sort(shuffled[np.argsort(ordinary[shuffled], kind="stable")[:budget]])
