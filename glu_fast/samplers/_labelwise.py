"""Traditional NearMiss on multilabel data, the GLU paper's third baseline."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize

from glu_serving.errors import GluError

from .._support.threads import thread_map
from ..core.arrays import ranks_in_runs
from ..core.labels import Labels
from ..core.texts import as_features
from ..core.vectors import Csr, tfidf
from ..search.neighbours import Reference
from ._base import SizedSampler

_CHUNK_ROWS = 4096


class LabelwiseNearMiss(SizedSampler):
    """NearMiss-2 applied label by label, with the rarest label's rows as the reference. Label sets may be lost.

    Each label picks its lowest-scoring rows, as many as the rarest label has, and a row stays if any of its labels
    picks it. Rows with no label pick as one more label would. With `keep`, every label picks as many as give that size.
    Scores are by cosine, as in `GroupLevelUnderSampler`, and ties fall at random.

    >>> LabelwiseNearMiss().fit_resample(["dog barks", "cat meows", "dog eats"], ["sound", "sound", "eat"])
    (['dog barks', 'dog eats'], ['sound', 'eat'])
    """

    def __init__(self, *, keep: float | None = None, random_state: Any = 0, n_jobs: int | None = -1) -> None:
        super().__init__(keep=keep, random_state=random_state)
        self.n_jobs = n_jobs

    def _select(self, X: Any, labels: Labels) -> np.ndarray:
        budget, counts = self._budget(len(labels)), labels.counts
        if not counts.any():
            raise GluError("No row has a label, so NearMiss has no rarest label to measure from.")
        rarest = min(np.flatnonzero(counts).tolist(), key=lambda label: (counts[label], labels.names[label]))
        scores = self._scores(X, labels.rows[labels.indices == rarest])
        best_first = np.lexsort((self._generator().random(len(labels)), scores))

        ranked = labels.take(best_first)
        by_label = np.argsort(ranked.indices, kind="stable")
        turns = np.full(len(labels), len(labels))  # in which each row is first picked
        unlabelled = np.flatnonzero(ranked.levels == 0)
        turns[unlabelled] = np.arange(len(unlabelled))
        np.minimum.at(turns, ranked.rows[by_label], ranks_in_runs(ranked.indices[by_label]))
        picked = turns < counts[rarest] if budget is None else np.argsort(turns, kind="stable")[:budget]
        return np.sort(best_first[picked])

    def _scores(self, X: Any, reference_rows: np.ndarray) -> np.ndarray:
        features = as_features(X)
        vectors = tfidf(X, self.n_jobs) if features is None else _unit_rows(features)
        reference = Reference(vectors.take(reference_rows))

        def score(start: int) -> np.ndarray:
            return reference.farthest(vectors._replace(indptr=vectors.indptr[start : start + _CHUNK_ROWS + 1]), 3)[0]

        scores = np.concatenate(list(thread_map(score, range(0, len(vectors.indptr) - 1, _CHUNK_ROWS), self.n_jobs)))
        return np.where(np.diff(vectors.indptr) > 0, scores.round(6), np.inf)  # a text with no token goes last


def _unit_rows(features: Any) -> Csr:
    matrix = csr_array(features, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not (np.abs(matrix.data) <= np.finfo(np.float32).max).all():
        raise GluError("The features in X must be finite: no NaN or infinity.")
    columns, indices = np.unique(matrix.indices, return_inverse=True)
    values = normalize(matrix, copy=False).data if matrix.nnz else matrix.data
    return Csr(matrix.indptr.astype(np.int64), indices.astype(np.int32), values.astype(np.float32), len(columns))
