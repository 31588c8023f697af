"""Per-label decision thresholds, tuned on validation data. A label fires when its score is at least its threshold."""

from __future__ import annotations

from typing import Any

import numpy as np

from glu_serving.errors import GluError

from ._scores import Ranking, check_scores, rankings

GRID = np.arange(2, 19) / 20  # 0.1 to 0.9
MOST_FIRED = 4  # times the label's positives


def tune_thresholds(y_true: Any, scores: Any, *, method: str = "sweep") -> np.ndarray:
    """The threshold with the best F1 for each column of `scores`, which are probabilities on validation rows.

    `method="grid"` tries 0.1 to 0.9 in steps of 0.05. `"sweep"` tries every cut between two scores, except those that
    fire on more than four times as many rows as have the label.

    >>> tune_thresholds([[1, 0], [1, 1], [0, 0]], [[0.4, 0.1], [0.3, 0.9], [0.2, 0.7]])
    array([0.25, 0.8 ])
    """
    if method not in ("sweep", "grid"):
        raise GluError(f"The threshold method must be 'sweep' or 'grid'; got {method!r}.")
    truth, scores = check_scores(y_true, scores)
    if scores.min() < 0 or scores.max() > 1:
        raise GluError("Thresholds are tuned on probabilities from 0 to 1. Apply a sigmoid to logits first.")
    return np.array([(_sweep if method == "sweep" else _grid)(ranking) for ranking in rankings(truth, scores)])


def _sweep(ranking: Ranking) -> float:
    scores, fired, hits = ranking
    f1 = np.where(fired <= MOST_FIRED * len(hits), hits / (fired + len(hits)), 0)
    if not f1.any():
        return max(0.5, float(np.nextafter(scores[-1], 2)))
    at = len(scores) - fired[len(f1) - 1 - f1[::-1].argmax()]
    return (float(scores[at]) + (float(scores[at - 1]) if at else 0.0)) / 2


def _grid(ranking: Ranking) -> float:
    scores, fired, hits = ranking
    on_grid = len(scores) - scores.searchsorted(GRID)
    f1 = fired[::-1].searchsorted(on_grid, "right") / np.maximum(on_grid + len(hits), 1)
    best = GRID[f1 == f1.max()]
    return float(best[np.abs(best - 0.5).argmin()])
