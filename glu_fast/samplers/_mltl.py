"""MLTL: multilabel Tomek links."""

from typing import Any

import numpy as np

from ..core.labels import Labels
from ._base import Sampler
from ._cleaning import label_distances, rows_left
from ._minority import has_any, split_labels
from ._neighbours import find_neighbours
from ._settings import check_label_distance


class MLTL(Sampler):
    """Remove the rows with a majority label whose labels disagree with their nearest neighbour's.

    `X` is texts, which are compared as TF-IDF vectors, or a matrix, whose rows are compared by Euclidean distance. It
    has 500,000 rows at most. No label loses its last row.

    Parameters
    ----------
    label_distance : float or None
        Two rows disagree if the labels that only one of them has, over the sum of their numbers of labels, exceed this.
        None takes 0.5, 0.3 or 0.15: the more imbalanced the labels, the lower.
    random_state : int, RandomState or None
        Settles ties between equally near rows.
    n_jobs : int
        Threads; -1 is all cores.

    References
    ----------
    Pereira, Costa and Silla (2020). MLTL: A multi-label approach for the Tomek Link undersampling algorithm.
    https://doi.org/10.1016/j.neucom.2019.11.076

    Examples
    --------
    >>> X, y = [[0], [1], [5], [6]], [["food"], ["food"], ["food"], ["price"]]
    >>> MLTL().fit_resample(X, y)
    ([[0], [1], [6]], [['food'], ['food'], ['price']])
    """

    def __init__(self, *, label_distance: float | None = None, random_state: Any = 0, n_jobs: int | None = -1) -> None:
        self.label_distance = label_distance
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _select(self, X: Any, labels: Labels) -> np.ndarray:
        split = split_labels(labels.counts)
        limit = _default_distance(split.mean_ratio) if self.label_distance is None else self.label_distance
        check_label_distance(limit)
        candidates = np.flatnonzero(has_any(labels, split.majority))
        nearest = find_neighbours("MLTL", X, candidates, 1, self._generator(), self.n_jobs)
        disagrees = (label_distances(labels, candidates, nearest) > limit).any(axis=1)
        return rows_left(labels, candidates[disagrees])


def _default_distance(mean_ratio: float) -> float:
    balance = mean_ratio**-0.5
    if balance > 0.5:
        return 0.5
    return 0.3 if balance > 0.3 else 0.15
