"""MLSMOTE: multilabel synthetic minority oversampling."""

from typing import Any

import numpy as np
from scipy import sparse

from glu_serving.errors import GluError

from ..core.arrays import offsets
from ..core.labels import Labels
from ..search.nearest import NearestRows
from ._interpolation import interpolate
from ._minority import split_labels
from ._neighbours import check_size, read_matrix
from ._rewriting import RewritingSampler, Rewritten
from ._settings import check_neighbours

_LABEL_RULES = ("ranking", "union", "intersection")


class MLSMOTE(RewritingSampler):
    """For each row of each minority label, add a made-up row between it and a near row with the same label.

    `X` is a sparse or dense matrix, not texts. Its rows are compared by Euclidean distance, and a minority label has
    500,000 of them at most. A label with a single row gets no new one.

    Parameters
    ----------
    n_neighbors : int
    label_rule : {"ranking", "union", "intersection"}
        A new row has the labels that over half, any, or all of its seed row and the seed's neighbours have.
    random_state : int, RandomState or None
    n_jobs : int
        Threads; -1 is all cores.

    Attributes
    ----------
    source_indices_ : ndarray
        For each row of the result, its own position in the input, or its seed's.

    References
    ----------
    Charte, Rivera, del Jesus and Herrera (2015). MLSMOTE: Approaching imbalanced multilabel learning through synthetic
    instance generation. https://doi.org/10.1016/j.knosys.2015.07.019

    Examples
    --------
    >>> X, y = [[0], [1], [7], [8], [9]], [["rare"], ["rare", "common"], ["common"], ["common"], ["common"]]
    >>> X_new, y_new = MLSMOTE().fit_resample(X, y)
    >>> [0 <= x <= 1 for (x,) in X_new[5:]], y_new[5:]
    ([True, True], [['rare'], ['rare']])
    """

    def __init__(
        self, *, n_neighbors: int = 5, label_rule: str = "ranking", random_state: Any = 0, n_jobs: int | None = -1
    ) -> None:
        self.n_neighbors = n_neighbors
        self.label_rule = label_rule
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _rewrite(self, X: Any, labels: Labels) -> Rewritten:
        check_neighbours(self.n_neighbors)
        if self.label_rule not in _LABEL_RULES:
            raise GluError(f"label_rule must be one of {', '.join(_LABEL_RULES)}; got {self.label_rule!r}.")
        generator, matrix, bags = self._generator(), read_matrix("MLSMOTE", X), _minority_bags(labels)
        check_size("MLSMOTE", max(map(len, bags), default=0), "a minority label's rows")
        search = NearestRows(matrix, generator, self.n_jobs)
        if not bags:
            return Rewritten(np.empty(0, np.int64), labels, matrix.copy())

        # Each new row has a group of voters: its seed, and then the seed's neighbours.
        groups = [np.column_stack([bag, search.find(bag, bag, self.n_neighbors)]) for bag in bags]
        voters = np.concatenate([group.ravel() for group in groups])
        sizes = np.repeat([group.shape[1] for group in groups], [len(group) for group in groups])
        indptr = offsets(sizes)
        seeds = voters[indptr[:-1]]
        partners = voters[indptr[:-1] + generator.integers(1, sizes)]
        features, _ = interpolate(matrix, seeds, partners, generator)

        ballots = sparse.csr_array((np.ones(len(voters), np.int32), voters, indptr), shape=(len(seeds), len(labels)))
        votes = (ballots @ labels.to_sparse()).tocoo()
        needed = {"ranking": sizes // 2 + 1, "union": np.ones_like(sizes), "intersection": sizes}[self.label_rule]
        won = votes.data >= needed[votes.row]
        added = Labels.from_pairs(votes.row[won], votes.col[won], len(seeds), labels.names)
        return Rewritten(seeds, Labels.concat([labels, added]), features)


def _minority_bags(labels: Labels) -> list[np.ndarray]:
    """The rows of each minority label that has several, in an order that does not depend on the order of labels."""
    minority = split_labels(labels.counts).minority
    by_label = labels.to_sparse().tocsc()
    bags = [by_label.indices[by_label.indptr[label] : by_label.indptr[label + 1]] for label in minority]
    return sorted((bag.astype(np.int64) for bag in bags if len(bag) > 1), key=np.ndarray.tobytes)
