"""Whether scores can be read as probabilities: how often the label applies, in each tenth of the scores."""

from bisect import bisect
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._outcomes import ratio

_N_BINS = 10
_LOWER_EDGES = np.arange(_N_BINS) / _N_BINS


@dataclass(frozen=True, eq=False)
class Reliability:
    """The scores of all labels and rows together, in ten bins of equal width."""

    counts: np.ndarray  # how many scores each bin holds
    mean_scores: np.ndarray
    shares_true: np.ndarray  # of each bin's scores, the share whose label applies
    brier_score: float  # the mean squared difference between a score and the truth, 0 or 1

    def error(self, first_bin: int = 0) -> float:
        """The mean distance between a bin's mean score and its share of true labels, weighted by its count."""
        counts, gaps = self.counts[first_bin:], np.abs(self.mean_scores - self.shares_true)[first_bin:]
        return float(counts @ gaps / max(counts.sum(), 1))

    def records(self) -> list[dict[str, Any]]:
        """The bins that hold a score."""
        columns = zip(
            *(x.tolist() for x in (_LOWER_EDGES, self.counts, self.mean_scores, self.shares_true)), strict=True
        )
        return [
            {"from": edge, "scores": count, "mean_score": mean, "share_true": share}
            for edge, count, mean, share in columns
            if count
        ]


class ReliabilityTally:
    """Gathers `Reliability` label by label from sorted scores, where a bin is a slice."""

    def __init__(self, n_labels: int, dtype: np.dtype) -> None:
        self._edges = _LOWER_EDGES.astype(dtype)
        self._edge_list = self._edges.tolist()
        self._starts = np.zeros((n_labels, _N_BINS + 1), np.int64)  # of each bin, and where the last ends
        self._sums = np.zeros((n_labels, _N_BINS))  # meaningless for an empty bin
        self._squares = 0.0
        self._are_probabilities = True

    def add(self, label: int, ascending: np.ndarray) -> None:
        """Count one label's scores."""
        if not len(ascending):
            return
        highest = ascending.item(-1)
        if ascending.item(0) < 0 or highest > 1:
            self._are_probabilities = False
            return
        starts = ascending.searchsorted(self._edges)
        reached = bisect(self._edge_list, highest)
        self._starts[label, :-1] = starts
        self._sums[label, :reached] = np.add.reduceat(ascending, starts[:reached])
        self._squares += float(ascending.dot(ascending))

    def finish(self, true_scores: np.ndarray, annotated_rows: np.ndarray) -> Reliability | None:
        """The result, given the scores of the labels that apply. None if some score lies outside 0 to 1."""
        if not self._are_probabilities:
            return None
        self._starts[:, -1] = annotated_rows
        sizes = self._starts[:, 1:] - self._starts[:, :-1]
        counts, sums = sizes.sum(0), (self._sums * (sizes > 0)).sum(0)
        positives = np.diff([*np.sort(true_scores).searchsorted(self._edges).tolist(), len(true_scores)])
        squared_error = self._squares - 2 * true_scores.sum(dtype=np.float64) + len(true_scores)
        brier_score = max(0.0, float(squared_error / counts.sum()))
        return Reliability(counts, ratio(sums, counts), ratio(positives, counts), brier_score)
