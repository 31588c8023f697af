"""The thresholds that a calibration curve implies, for all labels at once.

With true probabilities, F1 is highest when the cut is at half of that highest F1 (Lipton, Elkan and Naryanaswamy 2014).
A logistic curve from logit to probability (Platt 1999) is fitted to each label, so every validation row informs the
cut, not only the few beside it. The curves are drawn toward one shared curve, which decides for labels with few rows.
"""

from __future__ import annotations

import numpy as np

from ._scores import Ranking, logit, sigmoid

_BINS = 160
_WINDOW = 4  # a curve is fitted to this many top rows for each positive; rows far below the cut would bend it
_PULL = 0.1  # the ridge penalty that draws a label's slope and intercept toward the shared ones


def bin_edges(n_rows: int) -> np.ndarray:
    """Ranks from the top that bound each bin: single rows at either end, where cuts fall, and more in between."""
    half = np.rint(np.geomspace(1, max(n_rows / 2, 1), _BINS // 2)).astype(np.int64)
    return np.unique(np.r_[0, half, n_rows - half, n_rows])


def binned(ranking: Ranking, edges: np.ndarray) -> np.ndarray:
    """One label's bins, from the top: the score in the middle of each, and its positives."""
    scores, fired, hits = ranking
    middles = scores[len(scores) - 1 - (edges[:-1] + edges[1:]) // 2]
    # Positives that tie with other rows are spread evenly over the ranks that they share.
    above = len(scores) - scores.searchsorted(scores[len(scores) - fired], "right")
    ranks = np.r_[0, np.c_[above, fired][::-1].ravel()]
    reached = np.r_[0, np.c_[fired[::-1].searchsorted(above, "right"), hits][::-1].ravel()]
    first = np.r_[True, np.repeat(np.diff(np.r_[0, fired[::-1]]) > 0, 2)]
    return np.array([middles, np.diff(np.interp(edges, ranks[first], reached[first]))])


def calibrated_cuts(bins: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The logit of each label's threshold from its `binned` scores; NaN where its curve does not rise."""
    logits, positives, sizes = logit(bins[:, 0]), bins[:, 1], np.diff(edges)
    total = positives.sum(1, keepdims=True)
    near = edges[:-1] < _WINDOW * (total + 2)
    sizes, positives = sizes * near, positives * near
    shared = _fit(logits.reshape(1, -1), positives.reshape(1, -1), sizes.reshape(1, -1), np.array([1.0, 0]), _PULL / 10)
    slope, intercept = _fit(logits, positives, sizes, shared[0], _PULL).T
    expected = (sizes * sigmoid(slope[:, None] * logits + intercept[:, None])).cumsum(1)
    half_f1 = (expected / (edges[1:] + expected[:, -1:] + total - positives.sum(1, keepdims=True))).max(1)
    return (logit(half_f1) - intercept) / np.where(slope > 0, slope, np.nan)


def _fit(logits: np.ndarray, positives: np.ndarray, sizes: np.ndarray, prior: np.ndarray, pull: float) -> np.ndarray:
    """A slope and an intercept for each row of `logits`, by Newton's method; a step that does not help is halved."""

    def loss(curves: np.ndarray) -> np.ndarray:
        fitted = curves[:, :1] * logits + curves[:, 1:]
        return (sizes * np.logaddexp(0, fitted) - positives * fitted).sum(1) + pull / 2 * ((curves - prior) ** 2).sum(1)

    curves, reach = np.tile(prior, (len(logits), 1)), np.ones((len(logits), 1))
    lowest = loss(curves)
    for _ in range(100):
        chance = sigmoid(curves[:, :1] * logits + curves[:, 1:])
        errors, weights = sizes * chance - positives, sizes * chance * (1 - chance)
        gradient = np.c_[(errors * logits).sum(1), errors.sum(1)] + pull * (curves - prior)
        cross = weights * logits
        hessian = np.c_[(cross * logits).sum(1), cross.sum(1), cross.sum(1), weights.sum(1)].reshape(-1, 2, 2)
        step = np.linalg.solve(hessian + pull * np.eye(2), gradient[..., None])[..., 0] * reach
        if np.abs(step).max() < 1e-3:
            break
        tried = loss(curves - step)
        better = (tried <= lowest)[:, None]
        curves, reach = np.where(better, curves - step, curves), np.where(better, np.minimum(2 * reach, 1), reach / 2)
        lowest = np.minimum(lowest, tried)
    return curves
