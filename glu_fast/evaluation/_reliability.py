"""Whether scores can be read as probabilities: how often the label applies, in each tenth of the scores."""

from __future__ import annotations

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
        return float(ratio(counts @ gaps, counts.sum()))

    def records(self) -> list[dict[str, Any]]:
        """The bins that hold a score."""
        columns = zip(_LOWER_EDGES, self.counts, self.mean_scores, self.shares_true, strict=True)
        return [
            {"from": float(edge), "scores": int(count), "mean_score": float(mean), "share_true": float(share)}
            for edge, count, mean, share in columns
            if count
        ]


class ReliabilityTally:
    """Gathers `Reliability` label by label from sorted scores, where a bin is a slice."""

    def __init__(self, dtype: np.dtype) -> None:
        self._edges = _LOWER_EDGES.astype(dtype)
        self._counts, self._sums = np.zeros(_N_BINS, np.int64), np.zeros(_N_BINS)
        self._squares = 0.0
        self._are_probabilities = True

    def add(self, ascending: np.ndarray) -> None:
        """Count one label's scores."""
        if not len(ascending):
            return
        if ascending[0] < 0 or ascending[-1] > 1:
            self._are_probabilities = False
            return
        starts = ascending.searchsorted(self._edges)
        counts = np.append(starts[1:], len(ascending)) - starts
        filled = counts > 0
        self._counts += counts
        self._sums[filled] += np.add.reduceat(ascending, starts[filled])
        self._squares += float(ascending @ ascending)

    def finish(self, true_scores: np.ndarray) -> Reliability | None:
        """The result, given the scores of the labels that apply. None if some score lies outside 0 to 1."""
        if not self._are_probabilities:
            return None
        positives = np.diff(np.sort(true_scores).searchsorted(self._edges), append=len(true_scores))
        squared_error = self._squares - 2 * true_scores.sum(dtype=np.float64) + len(true_scores)
        brier_score = max(0.0, float(squared_error / self._counts.sum()))
        return Reliability(self._counts, ratio(self._sums, self._counts), ratio(positives, self._counts), brier_score)
