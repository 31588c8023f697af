"""Calibration: a map of each label's logit, after which a score of 0.3 is right about 30% of the time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._curves import Bins, binned, fit_each, fit_shared
from ._ranking import rankings
from ._scores import CELLS_AT_ONCE, Scored, check_one_label_a_row, check_scores, check_thresholds, logit, sigmoid
from ._thresholds import HIGHEST, QUIET

_SHARED_PULL = 0.1  # toward the curve that changes nothing; it only matters when there are very few rows
_SLOPE_SPREAD = 0.25  # how far a label's slope is expected to lie from the shared one, as a share of it
_LEVEL_SPREAD = 0.6  # the same for its log-odds, at the logits where the model is unsure
_LEAST_SLOPE = 0.05  # a slope of 0 or less would erase or reverse the model's ranking
_MOST_SLOPE = 20.0
_CLASS_SPREAD = 0.5  # how far a class's intercept is expected to lie from 0
_LOW_SCORE = 0.2  # a score below this may be given less weight: its share of this, to one of the powers below
_DISCOUNTS = (0.25, 0.5, 0.7, 0.85, 1.0)


class _Errors(NamedTuple):
    overall: float
    above_tenth: float


_GOOD_ERRORS = _Errors(overall=0.004, above_tenth=0.03)


class Calibration(NamedTuple):
    """The result of `calibrate`: the new logits are `logits * slopes + intercepts`. Every slope is positive."""

    slopes: np.ndarray
    intercepts: np.ndarray

    def apply(self, logits: Any) -> np.ndarray:
        """The calibrated logits, in float32."""
        calibrated = np.asarray(logits, np.float32) * self.slopes.astype(np.float32)
        calibrated += self.intercepts.astype(np.float32)
        return calibrated

    def convert(self, thresholds: Any) -> np.ndarray:
        """Thresholds that give on calibrated scores the labels that `thresholds` gave before, in a multilabel task.

        This keeps F1 as it was, and does better on new rows than tuning again on the rows that calibrated the scores.
        """
        before = check_thresholds(thresholds, len(self.slopes))
        after = sigmoid(logit(before) * self.slopes + self.intercepts)
        return np.where(before < QUIET, np.minimum(after, HIGHEST), QUIET)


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
    """The most likely curves, unless the logits are bent so that no straight line fits both low and high scores.

    The asymmetric loss bends them. The many low scores then decide the line and the high ones, which users read, come
    out overconfident. So low scores are given less and less weight, for as long as they stay accurate enough.
    """
    bins = Bins.stack(map(binned, rankings(scored)))
    slope, intercept = fit_shared(bins, _SHARED_PULL)
    lowness = np.minimum(1, sigmoid(slope * bins.middles + intercept) / _LOW_SCORE)
    best = _shrunk_curves(bins)
    best_errors = _errors(best, bins)
    for power in _DISCOUNTS:
        if best_errors.above_tenth <= _GOOD_ERRORS.above_tenth:
            break
        weights = lowness**power
        tried = _shrunk_curves(Bins(bins.middles, bins.positives * weights, bins.sizes * weights))
        errors = _errors(tried, bins)
        if errors.overall > _GOOD_ERRORS.overall:
            break
        if errors.above_tenth < best_errors.above_tenth:
            best, best_errors = tried, errors
    return best


def _shrunk_curves(bins: Bins) -> Calibration:
    """A curve for each label, drawn toward the one that fits all labels together."""
    slope, intercept = fit_shared(bins, _SHARED_PULL)
    chance = sigmoid(slope * bins.middles + intercept)
    # With logits measured from the pivot, a change of slope leaves the level of the unsure rows where it is.
    pivot = np.average(bins.middles, weights=bins.sizes * (chance * (1 - chance) + 1e-12))
    prior = np.array([np.clip(slope, _LEAST_SLOPE, _MOST_SLOPE), slope * pivot + intercept])
    pull = np.diag([(_SLOPE_SPREAD * prior[0]) ** -2, _LEVEL_SPREAD**-2])
    slopes, levels = fit_each(bins._replace(middles=bins.middles - pivot), prior, pull).T
    slopes = slopes.clip(_LEAST_SLOPE, _MOST_SLOPE)
    return Calibration(slopes, levels - slopes * pivot)


def _errors(calibration: Calibration, bins: Bins) -> _Errors:
    """The calibration errors that `Evaluation` reports, estimated from bins."""
    chance = sigmoid(calibration.slopes[:, None] * bins.middles + calibration.intercepts[:, None])
    tenth = np.minimum(chance * 10, 9).astype(np.int8)
    gaps = np.abs(np.bincount(tenth.ravel(), (chance * bins.sizes - bins.positives).ravel()))
    return _Errors(gaps.sum() / bins.sizes.sum(), gaps[1:].sum() / max(bins.sizes[tenth > 0].sum(), 1))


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
