"""Per-label decision thresholds, tuned on validation data. A label fires when its score is at least its threshold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from glu_serving.errors import GluError

from ._calibration import bin_edges, binned, calibrated_cuts
from ._scores import Ranking, check_scores, logit, rankings, sigmoid

METHODS = ("calibrated", "sweep", "grid")
GRID = np.arange(2, 19) / 20  # 0.1 to 0.9
MOST_FIRED = 4  # times the label's positives
_SWEEP_SHARE = 0.25  # of a calibrated threshold's logit


def tune_thresholds(
    y_true: Any, scores: Any, *, method: str = "calibrated", labels: Sequence[str] | None = None
) -> np.ndarray:
    """A threshold for each column of `scores`, which are probabilities on validation rows, that aims at the best F1.

    - `"sweep"` is exact: it tries every cut between two scores, except those that fire on more than four times as
      many rows as have the label. If none of them finds a positive, the label fires on no validation row.
    - `"calibrated"` sweeps, then moves most of the way to the cut that the label's calibration curve implies, which
      holds up better on new rows. The sweep's cut stays if it is ahead by over two standard errors.
    - `"grid"` tries 0.1 to 0.9 in steps of 0.05.

    `y_true` and `labels` are as for `evaluate`.

    >>> tune_thresholds([[1, 0], [1, 1], [0, 0]], [[0.4, 0.1], [0.3, 0.9], [0.2, 0.7]], method="sweep")
    array([0.25, 0.8 ])
    """
    if method not in METHODS:
        raise GluError(f"The threshold method must be one of {', '.join(METHODS)}; got {method!r}.")
    truth, scores = check_scores(y_true, scores, labels)
    if scores.min() < 0 or scores.max() > 1:
        raise GluError("Thresholds are tuned on probabilities from 0 to 1. Apply a sigmoid to logits first.")
    if method == "calibrated":
        return _calibrated(list(rankings(truth, scores)))
    return np.array([(_sweep if method == "sweep" else _grid)(ranking) for ranking in rankings(truth, scores)])


def _sweep(ranking: Ranking) -> float:
    scores, fired, hits = ranking
    half_f1 = np.where(fired <= MOST_FIRED * len(hits), hits / (fired + len(hits)), 0)
    if not half_f1.any():
        return min(1.0, max(0.5, float(np.nextafter(scores[-1], 2))))
    at = len(scores) - fired[::-1][half_f1[::-1].argmax()]  # of equally good cuts, the highest
    below = float(scores[at - 1]) if at else 0.0
    return max((float(scores[at]) + below) / 2, min(float(np.nextafter(below, 2)), float(scores[at])))


def _grid(ranking: Ranking) -> float:
    _, f1 = ranking.at(GRID)
    best = GRID[f1 == f1.max()]
    return float(best[np.abs(best - 0.5).argmin()])


def _calibrated(labels: list[Ranking]) -> np.ndarray:
    edges = bin_edges(len(labels[0].scores))
    implied = calibrated_cuts(np.array([binned(ranking, edges) for ranking in labels]), edges)
    thresholds = np.array([_sweep(ranking) for ranking in labels])
    blended = sigmoid(_SWEEP_SHARE * logit(thresholds) + (1 - _SWEEP_SHARE) * implied)
    for label in np.flatnonzero(np.isfinite(implied)):
        ranking, tried = labels[label], np.array([thresholds[label], blended[label], sigmoid(implied[label])])
        fired, f1 = ranking.at(tried)
        best, choice, positives = f1[0], 1 if f1[0] else 2, max(len(ranking.hits), 1)
        by_chance = 2 * np.sqrt(best * (1 - best) / positives)
        if best - f1[choice] <= by_chance and fired[choice] <= min(MOST_FIRED * positives, len(ranking.scores) - 1):
            thresholds[label] = tried[choice]
    return thresholds
