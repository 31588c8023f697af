"""Per-label decision thresholds, tuned on validation data. A label fires when its score is at least its threshold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glu_serving.errors import GluError

from ._curves import Bins, binned, fit_each, fit_shared
from ._ranking import Ranking, rankings
from ._scores import Scored, check_probabilities, check_scores, logit, sigmoid

METHODS = ("calibrated", "sweep", "grid")
QUIET = 1.0  # the threshold of a label that never fires
HIGHEST = float(np.nextafter(QUIET, 0))  # of a label that may
GRID = np.arange(2, 19) / 20  # 0.1 to 0.9
MOST_FIRED = 4  # times the label's positives
_SWEEP_SHARE = 0.25  # of a calibrated threshold's logit
_WINDOW = 4  # a curve is fitted to this many top rows for each positive; rows far below the cut would bend it
_PULL = 0.1  # the ridge penalty that draws a label's slope and intercept toward the shared ones
_MOST_HELD = 1 << 25  # sorted scores that are kept between two passes, where sorting again would cost more


def tune_thresholds(
    y_true: Any,
    scores: Any,
    *,
    method: str = "calibrated",
    labels: Sequence[str] | None = None,
    annotated: Any = None,
) -> np.ndarray:
    """A threshold for each column of `scores`, which are probabilities on validation rows, that aims at the best F1.

    - `"sweep"` is exact: it tries every cut between two scores, except those that fire on more than four times as
      many rows as have the label. If none of them finds a positive, the label fires on no validation row.
    - `"calibrated"` sweeps, then moves most of the way to the cut that the label's calibration curve implies, which
      holds up better on new rows. The sweep's cut stays if it is ahead by over two standard errors.
    - `"grid"` tries 0.1 to 0.9 in steps of 0.05.

    A label that no row has gets the threshold 1, at which it never fires. The other arguments are as for `evaluate`.
    An aspect's values are tuned one by one like other labels; tuning them jointly does no better on new rows.

    >>> tune_thresholds([[1, 0], [1, 1], [0, 0]], [[0.4, 0.1], [0.3, 0.9], [0.2, 0.7]], method="sweep")
    array([0.25, 0.8 ])
    """
    if method not in METHODS:
        raise GluError(f"The threshold method must be one of {', '.join(METHODS)}; got {method!r}.")
    scored = check_scores(y_true, scores, labels, annotated)
    check_probabilities(scored.scores)
    if method == "calibrated":
        thresholds = _calibrated(scored)
    else:
        thresholds = np.array([(_sweep if method == "sweep" else _grid)(ranking) for ranking in rankings(scored)])
    return np.where(scored.truth.counts > 0, np.minimum(thresholds, HIGHEST), QUIET)


def _sweep(ranking: Ranking) -> float:
    scores, fired, hits = ranking
    f1 = np.where(fired <= MOST_FIRED * ranking.positives, ranking.f1(fired, hits), 0)
    if not f1.any():
        return max(0.5, float(np.nextafter(scores[-1], 2))) if len(scores) else QUIET
    lowest_fired = len(scores) - fired[::-1][f1[::-1].argmax()]  # of equally good cuts, the highest
    above = float(scores[lowest_fired])
    below = float(scores[lowest_fired - 1]) if lowest_fired else 0.0
    middle = (above + below) / 2
    return middle if middle > below else above


def _grid(ranking: Ranking) -> float:
    f1 = ranking.f1(*ranking.counts_at(GRID))
    best = GRID[f1 == f1.max()]
    return float(best[np.abs(best - 0.5).argmin()])


def _calibrated(scored: Scored) -> np.ndarray:
    held = list(rankings(scored)) if scored.scores.size <= _MOST_HELD else None
    implied = _implied_cuts(Bins.stack(map(binned, held or rankings(scored))))
    return np.array([_blend(ranking, cut) for ranking, cut in zip(held or rankings(scored), implied, strict=True)])


def _implied_cuts(bins: Bins) -> np.ndarray:
    """The logit of the threshold that each label's calibration curve implies; NaN where the curve does not rise.

    With true probabilities, F1 is highest when the cut is at half of that highest F1 (Lipton, Elkan and Naryanaswamy
    2014). Through the curve, many rows inform the cut, not only the few beside it. The curves are drawn toward one
    shared curve, which decides for labels with few rows.
    """
    positives, fired = bins.positives.sum(1, keepdims=True), bins.sizes.cumsum(1)
    near = fired - bins.sizes < _WINDOW * (positives + 2)
    width = max(1, near.sum(1).max())
    top = Bins(logit(bins.middles[:, :width]), (bins.positives * near)[:, :width], (bins.sizes * near)[:, :width])
    slopes, intercepts = fit_each(top, fit_shared(top, _PULL / 10), _PULL * np.eye(2)).T
    expected_hits = (top.sizes * sigmoid(slopes[:, None] * top.middles + intercepts[:, None])).cumsum(1)
    expected_positives = expected_hits[:, -1:] + positives - top.positives.sum(1, keepdims=True)
    half_f1 = (expected_hits / np.maximum(fired[:, :width] + expected_positives, 1)).max(1)
    return (logit(half_f1) - intercepts) / np.where(slopes > 0, slopes, np.nan)


def _blend(ranking: Ranking, implied: float) -> float:
    """Most of the way from the sweep's cut to the implied one, unless the validation rows speak against it."""
    swept = _sweep(ranking)
    if not ranking.positives or np.isnan(implied):
        return swept
    found_any = ranking.fired[-1] <= MOST_FIRED * ranking.positives
    share = _SWEEP_SHARE if found_any else 0
    blended = float(sigmoid(share * logit(swept) + (1 - share) * implied))
    fired, hits = ranking.counts_at(np.array([swept, blended]))
    best, reached = ranking.f1(fired, hits)
    by_chance = 2 * np.sqrt(best * (1 - best) / ranking.positives)
    fires_rarely = fired[1] <= min(MOST_FIRED * ranking.positives, len(ranking.scores) - 1)
    return blended if best - reached <= by_chance and fires_rarely else swept
