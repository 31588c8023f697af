"""Calibration: a map of each label's logit, after which a score of 0.3 is right about 30% of the time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._curves import Bins, binned, fit_each, fit_shared
from ._ranking import rankings
from ._scores import CELLS_AT_ONCE, Scored, check_one_label_a_row, check_scores, sigmoid

_SHARED_PULL = 0.1  # toward the curve that changes nothing; it only matters when there are very few rows
_SLOPE_SPREAD = 0.15  # how far a label's slope is expected to lie from the shared one, as a share of it
_LEVEL_SPREAD = 0.5  # the same for its log-odds, at the logits where the model is unsure
_LEAST_SLOPE = 0.05  # a slope of 0 or less would erase or reverse the model's ranking
_MOST_SLOPE = 20.0
_CLASS_SPREAD = 0.5  # how far a class's intercept is expected to lie from 0


class Calibration(NamedTuple):
    """The result of `calibrate`: the new logits are `logits * slopes + intercepts`. Every slope is positive."""

    slopes: np.ndarray
    intercepts: np.ndarray

    def apply(self, logits: Any) -> np.ndarray:
        """The calibrated logits, in float32."""
        calibrated = np.asarray(logits, np.float32) * self.slopes.astype(np.float32)
        calibrated += self.intercepts.astype(np.float32)
        return calibrated


def calibrate(
    y_true: Any,
    logits: Any,
    *,
    single_label: bool = False,
    annotated: Any = None,
    labels: Sequence[str] | None = None,
) -> Calibration:
    """Fit a slope and an intercept for each column of `logits`, which come from rows that the model did not train on.

    The fewer rows a label has, the nearer it stays to one curve that all labels share. With `single_label`, all
    classes get the same slope, the inverse of a temperature. The other arguments are as for `evaluate`.

    >>> logits = np.random.default_rng(0).normal(size=(20_000, 1))
    >>> y = np.random.default_rng(1).logistic(size=logits.shape) < 3 * logits - 2
    >>> np.round(calibrate(y, logits)).ravel().tolist()
    [3.0, -2.0]
    """
    scored = check_scores(y_true, logits, labels, annotated)
    return _one_temperature(scored) if single_label else _curve_for_each_label(scored)


def _curve_for_each_label(scored: Scored) -> Calibration:
    bins = Bins.stack(map(binned, rankings(scored)))
    shared = fit_shared(bins, _SHARED_PULL)
    chance = sigmoid(shared[0] * bins.middles + shared[1])
    pivot = np.average(bins.middles, weights=bins.sizes * (chance * (1 - chance) + 1e-12))
    # With logits measured from the pivot, a change of slope leaves the level of the unsure rows where it is.
    prior = np.array([np.clip(shared[0], _LEAST_SLOPE, _MOST_SLOPE), shared[0] * pivot + shared[1]])
    pull = np.diag([(_SLOPE_SPREAD * prior[0]) ** -2, _LEVEL_SPREAD**-2])
    slopes, levels = fit_each(bins._replace(middles=bins.middles - pivot), prior, pull).T
    slopes = slopes.clip(_LEAST_SLOPE, _MOST_SLOPE)
    return Calibration(slopes, levels - slopes * pivot)


def _one_temperature(scored: Scored) -> Calibration:
    """Intercepts undo a shift in the classes' shares, but change some answers, so they must not lower macro-F1."""
    check_one_label_a_row(scored.truth)
    width = len(scored.truth.names)
    if not len(scored.truth.indices):
        return Calibration(np.ones(width), np.zeros(width))
    most_rows = max(1, 4 * CELLS_AT_ONCE // width)
    sample = np.random.default_rng(0).permutation(len(scored.truth.indices))[:most_rows]
    logits, classes = scored.scores[scored.truth.rows[sample]], scored.truth.indices[sample]
    shifted = _fit_softmax(logits, classes, with_intercepts=True)
    if _summed_f1(classes, shifted.apply(logits).argmax(1)) >= _summed_f1(classes, logits.argmax(1)):
        return shifted
    return _fit_softmax(logits, classes, with_intercepts=False)


def _fit_softmax(logits: np.ndarray, classes: np.ndarray, *, with_intercepts: bool) -> Calibration:
    from scipy.optimize import minimize

    width, rows = logits.shape[1], np.arange(len(logits))
    counts, true_logits = np.bincount(classes, minlength=width), logits[rows, classes].astype(np.float64)

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        log_slope, intercepts = values[0], values[1:]
        slope = np.exp(log_slope)
        chances = logits * slope + intercepts
        highest = chances.max(1)
        np.exp(chances - highest[:, None], out=chances)
        totals = chances.sum(1)
        chances /= totals[:, None]
        loss = (highest + np.log(totals) - slope * true_logits - intercepts[classes]).sum()
        loss += log_slope**2 + (intercepts**2).sum() / (2 * _CLASS_SPREAD**2)
        by_slope = slope * (np.einsum("ij,ij->", chances, logits) - true_logits.sum()) + 2 * log_slope
        by_intercept = chances.sum(0) - counts + intercepts / _CLASS_SPREAD**2
        return loss, np.r_[by_slope, by_intercept]

    bounds = [(np.log(_LEAST_SLOPE), np.log(_MOST_SLOPE))] + [(None, None) if with_intercepts else (0, 0)] * width
    found = minimize(loss_and_gradient, np.zeros(width + 1), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
    return Calibration(np.full(width, np.exp(found[0])), found[1:])


def _summed_f1(classes: np.ndarray, predicted: np.ndarray) -> float:
    """The sum of the classes' F1, which orders two answers as their mean does."""
    occurrences = np.bincount(np.r_[classes, predicted])
    return float((2 / occurrences[classes[classes == predicted]]).sum())
