"""MLSOL: multilabel synthetic oversampling by local label imbalance."""

from typing import Any

import numpy as np
from scipy import sparse

from glu_serving.errors import GluError

from ..core.checks import count_added
from ..core.labels import Labels
from ._interpolation import interpolate
from ._local_imbalance import LocalImbalance
from ._neighbours import find_neighbours, read_matrix
from ._rewriting import RewritingSampler, Rewritten
from ._settings import check_neighbours

_ADDED_SHARE = 0.1
# How far a rarer value of each kind reaches, from 0 at its own row to 1 at the other parent of a made-up row.
_SAFE, _BORDERLINE, _RARE, _OUTLIER = 0.5, 0.75, 1.0, -1.0


class MLSOL(RewritingSampler):
    """Add made-up rows beside those that are hard to learn, where most neighbours lack a row's rare labels.

    `X` is a sparse or dense matrix, not texts, of 500,000 rows at most. They are compared by Euclidean distance. A new
    row lies between a seed row and one of its neighbours. It has the labels that both have, and each other label of
    theirs if it is near enough to the parent that has it: the fewer rows near that parent share it, the farther.

    Parameters
    ----------
    keep : float, int or None
        The size of the result, as a factor of 1.0 or more or a row count. None adds a tenth of the rows.
    n_neighbors : int
    random_state : int, RandomState or None
    n_jobs : int
        Threads; -1 is all cores.

    Attributes
    ----------
    source_indices_ : ndarray
        For each row of the result, its own position in the input, or its seed's.

    References
    ----------
    Liu, Blekas and Tsoumakas (2022). Multi-label sampling based on local label imbalance.
    https://doi.org/10.1016/j.patcog.2021.108294

    Examples
    --------
    >>> X, y = [[0], [1], [2], [10], [11], [12]], [["rare"], ["rare"], [], [], [], []]
    >>> X_new, y_new = MLSOL(keep=8, n_neighbors=2).fit_resample(X, y)
    >>> [0 <= x <= 2 for (x,) in X_new[6:]], y_new[6:]
    ([True, True], [['rare'], ['rare']])
    """

    def __init__(
        self, *, keep: float | None = None, n_neighbors: int = 5, random_state: Any = 0, n_jobs: int | None = -1
    ) -> None:
        self.keep = keep
        self.n_neighbors = n_neighbors
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _rewrite(self, X: Any, labels: Labels) -> Rewritten:
        check_neighbours(self.n_neighbors)
        n_rows, generator = len(labels), self._generator()
        n_added = count_added("MLSOL", self.keep, n_rows, _ADDED_SHARE)
        if n_added and n_rows < 2:
            raise GluError("MLSOL makes up rows between two real ones, but there is only one.")
        matrix = read_matrix("MLSOL", X)
        neighbours = find_neighbours("MLSOL", matrix, np.arange(n_rows), self.n_neighbors, generator, self.n_jobs)
        local = LocalImbalance(labels, neighbours)

        weights = local.difficulties().sum(axis=1)
        seeds = generator.choice(n_rows, n_added, p=weights / weights.sum() if weights.any() else None)
        partners = neighbours[seeds, generator.integers(local.k, size=n_added)]
        features, progress = interpolate(matrix, seeds, partners, generator)

        reaches = _reaches(local)
        shared = local.rarer[seeds].multiply(local.rarer[partners])
        rarer = shared + _within(reaches[seeds], progress) + _within(reaches[partners], 1 - progress)
        rows, columns = local.flip(rarer > 0).nonzero()
        added = Labels.from_pairs(rows, columns, n_added, labels.names)
        if labels.levels.max() == 1:
            added = _one_class_a_row(added, labels, np.where(progress <= 0.5, seeds, partners))
        return Rewritten(seeds, Labels.concat([labels, added]), features)


def _reaches(local: LocalImbalance) -> sparse.csr_array:
    """The reach of each rarer value, by its kind, which depends on the share of neighbours that disagree with it."""
    reaches = (local.rarer + local.agreeing).astype(np.float64)  # one more than agree, so that outliers have an entry
    disagreeing = (local.k + 1 - reaches.data) / max(local.k, 1)
    kinds = [disagreeing < 0.3, disagreeing < 0.7, disagreeing < 1]
    reaches.data = np.select(kinds, [_SAFE, _BORDERLINE, _RARE], _OUTLIER)
    # A rare value beside a safe or borderline one is borderline too, and passes that on in turn.
    firm = (reaches == _SAFE) + (reaches == _BORDERLINE)
    while firm.nnz:
        firm = (local.graph @ firm).multiply(reaches == _RARE) > 0
        reaches += firm * (_BORDERLINE - _RARE)
    return reaches


def _within(reaches: sparse.csr_array, distances: np.ndarray) -> sparse.csr_array:
    """1 for each entry that reaches as far as its row's distance."""
    reached = np.repeat(distances, np.diff(reaches.indptr)) <= reaches.data
    return sparse.csr_array((reached.astype(np.int32), reaches.indices, reaches.indptr), shape=reaches.shape)


def _one_class_a_row(added: Labels, labels: Labels, nearer_parents: np.ndarray) -> Labels:
    """Keep data single-label: a made-up row with more or fewer labels than any real row takes its nearer parent's."""
    unlike = ~np.isin(added.levels, labels.levels)
    return Labels.concat([labels, added]).take(np.where(unlike, nearer_parents, len(labels) + np.arange(len(added))))
