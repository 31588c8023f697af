"""MLUL: multilabel undersampling by local label imbalance."""

from typing import Any

import numpy as np

from ..core.labels import Labels
from ._base import SizedSampler
from ._local_imbalance import LocalImbalance
from ._neighbours import find_neighbours
from ._settings import check_neighbours

_REMOVED_SHARE = 0.1


class MLUL(SizedSampler):
    """Keep rows at random, favouring those that are hard to learn and those that help their neighbours' rare labels.

    `X` is texts, which are compared as TF-IDF vectors, or a matrix, whose rows are compared by Euclidean distance. It
    has 500,000 rows at most.

    Parameters
    ----------
    keep : float, int or None
        A fraction of the rows, or a row count, to keep exactly. None removes a tenth of the rows.
    n_neighbors : int
    random_state : int, RandomState or None
    n_jobs : int
        Threads; -1 is all cores.

    Attributes
    ----------
    importances_ : ndarray
        The weight of each input row in the draw.

    References
    ----------
    Liu, Blekas and Tsoumakas (2022). Multi-label sampling based on local label imbalance.
    https://doi.org/10.1016/j.patcog.2021.108294

    Examples
    --------
    The common row that sits among the rare ones goes first.

    >>> X, y = [[0], [1], [2], [10], [11], [12]], [["rare"], [], ["rare"], [], [], []]
    >>> MLUL(keep=5, n_neighbors=2).fit_resample(X, y)[0]
    [[0], [2], [10], [11], [12]]
    """

    def __init__(
        self, *, keep: float | None = None, n_neighbors: int = 5, random_state: Any = 0, n_jobs: int | None = -1
    ) -> None:
        super().__init__(keep=keep, random_state=random_state)
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs

    def _select(self, X: Any, labels: Labels) -> np.ndarray:
        check_neighbours(self.n_neighbors)
        n_rows, generator = len(labels), self._generator()
        budget = self._budget(n_rows) or n_rows - int(_REMOVED_SHARE * n_rows)
        neighbours = find_neighbours("MLUL", X, np.arange(n_rows), self.n_neighbors, generator, self.n_jobs)
        self.importances_ = _importances(LocalImbalance(labels, neighbours))
        # The first to finish a race at these rates are a weighted draw without replacement.
        waits = generator.exponential(size=n_rows)
        finishes = np.divide(waits, self.importances_, out=np.full(n_rows, np.inf), where=self.importances_ > 0)
        return np.sort(np.lexsort((waits, finishes))[:budget])


def _importances(local: LocalImbalance) -> np.ndarray:
    """A row's own difficulty, plus its mean effect on the rows that have it as a neighbour; the lowest is 0.

    It helps such a row by the difficulty of each rarer value that it shares, and harms it by that of each other.
    """
    difficulties = local.difficulties()
    at_stake = local.graph.T.tocsr() @ difficulties
    helped = at_stake.multiply(local.rarer).sum(axis=1)
    harmed = at_stake.sum(axis=1) - helped
    n_affected = local.graph.sum(axis=0)
    importances = difficulties.sum(axis=1) + (helped - harmed) / np.maximum(n_affected, 1)
    return importances - importances.min()
