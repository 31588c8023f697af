"""MLeNN: multilabel edited nearest neighbours."""

from typing import Any

import numpy as np

from ..core.labels import Labels
from ._base import Sampler
from ._cleaning import label_distances, rows_left
from ._minority import has_any, split_labels
from ._neighbours import find_neighbours
from ._settings import check_label_distance, check_neighbours


class MLeNN(Sampler):
    """Remove the rows without a minority label whose labels disagree with at least half of their neighbours'.

    `X` is texts, which are compared as TF-IDF vectors, or a matrix, whose rows are compared by Euclidean distance. It
    has 500,000 rows at most. No label loses its last row.

    Parameters
    ----------
    n_neighbors : int
    label_distance : float
        Two rows disagree if the labels that only one of them has, over the sum of their numbers of labels, exceed this.
    random_state : int, RandomState or None
        Settles ties between equally near rows.
    n_jobs : int
        Threads; -1 is all cores.

    References
    ----------
    Charte, Rivera, del Jesus and Herrera (2014). MLeNN: A First Approach to Heuristic Multilabel Undersampling.
    https://doi.org/10.1007/978-3-319-10840-7_1

    Examples
    --------
    >>> texts = ["hot soup", "cold soup", "thin soup", "soup again", "high bill", "long bill", "wrong bill", "a bill"]
    >>> y = ["food", "food", "food", "price", "price", "price", "price", "price"]
    >>> MLeNN().fit_resample(texts, y)[0]
    ['hot soup', 'cold soup', 'thin soup', 'high bill', 'long bill', 'wrong bill', 'a bill']
    """

    def __init__(
        self, *, n_neighbors: int = 3, label_distance: float = 0.75, random_state: Any = 0, n_jobs: int | None = -1
    ) -> None:
        self.n_neighbors = n_neighbors
        self.label_distance = label_distance
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _select(self, X: Any, labels: Labels) -> np.ndarray:
        check_neighbours(self.n_neighbors)
        check_label_distance(self.label_distance)
        candidates = np.flatnonzero(~has_any(labels, split_labels(labels.counts).minority))
        neighbours = find_neighbours("MLeNN", X, candidates, self.n_neighbors, self._generator(), self.n_jobs)
        disagreeing = (label_distances(labels, candidates, neighbours) > self.label_distance).sum(axis=1)
        half = max(1, neighbours.shape[1] / 2)
        return rows_left(labels, candidates[disagreeing >= half])
