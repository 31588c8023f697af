"""Logistic curves from a label's logit to the chance that it applies (Platt 1999), for many labels at once.

A curve is a slope and an intercept. It is fitted to bins of rows, not to rows, so its cost does not grow with the data.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ._ranking import Ranking
from ._scores import row_chunks, sigmoid

_BINS = 160
_MOST_STEPS = 100


class Bins(NamedTuple):
    """Rows gathered by rank, from the highest score down. Each array is labels x bins; some bins are empty."""

    middles: np.ndarray  # the score of the bin's middle row
    positives: np.ndarray
    sizes: np.ndarray

    @classmethod
    def stack(cls, labels: Iterable[Bins]) -> Bins:
        """Join what `binned` gave for each label."""
        parts = list(labels)
        stacked = np.zeros((3, len(parts), max(len(part.sizes) for part in parts)))
        for label, part in enumerate(parts):
            stacked[:, label, : len(part.sizes)] = part
        return cls(*stacked)

    def take(self, labels: slice | np.ndarray) -> Bins:
        """The bins of some labels."""
        return Bins(*(values[labels] for values in self))


@lru_cache(maxsize=64)
def _edges(n_rows: int) -> np.ndarray:
    """Ranks from the top that bound each bin: single rows at either end, where cuts fall, and more in between."""
    half = np.rint(np.geomspace(1, max(n_rows / 2, 1), _BINS // 2)).astype(np.int64)
    return np.unique(np.r_[0, half, n_rows - half, n_rows].clip(0, n_rows))


def binned(ranking: Ranking) -> Bins:
    """One label's bins."""
    scores, n_rows = ranking.scores, len(ranking.scores)
    edges = _edges(n_rows)
    middles = scores[n_rows - 1 - (edges[:-1] + edges[1:]) // 2]
    # An edge may fall inside a run of rows with one score. That run's positives are spread evenly over it.
    at_edges = scores[n_rows - edges[1:]]
    run_starts, run_ends = n_rows - scores.searchsorted(at_edges, "right"), n_rows - scores.searchsorted(at_edges)
    before_run, after_run = ranking.fired[::-1].searchsorted([run_starts, run_ends], "right")
    above_edges = before_run + (after_run - before_run) * (edges[1:] - run_starts) / (run_ends - run_starts)
    positives = above_edges.copy()
    positives[1:] -= above_edges[:-1]
    return Bins(middles, positives, edges[1:] - edges[:-1])


def fit_shared(bins: Bins, pull: float) -> np.ndarray:
    """One curve for all labels, drawn by `pull` toward the one that changes nothing. `bins.middles` are logits."""
    # Bins with nearly the same logit are merged, so that many labels cost no more than a few.
    steps, step_of_bin = np.unique(np.rint(bins.middles.ravel() * 100), return_inverse=True)
    positives, sizes = (np.bincount(step_of_bin, values.ravel()) for values in (bins.positives, bins.sizes))
    merged = Bins(steps[None] / 100, positives[None], sizes[None])
    return fit_each(merged, np.array([1.0, 0.0]), pull * np.eye(2))[0]


def fit_each(bins: Bins, prior: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """A curve for each label, labels x 2. `bins.middles` are logits.

    A curve pays for its distance from `prior`: half of the quadratic form `pull`, a 2 x 2 matrix.
    """
    chunks = row_chunks(len(bins.sizes), 16 * _BINS)
    return np.concatenate([_newton(bins.take(chunk), prior, pull) for chunk in chunks])


def _newton(bins: Bins, prior: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """Newton's method on the log loss. A label's step is halved when it does not help."""
    logits, positives, sizes = bins

    def loss(curves: np.ndarray) -> np.ndarray:
        fitted, away = curves[:, :1] * logits + curves[:, 1:], curves - prior
        return (sizes * np.logaddexp(0, fitted) - positives * fitted).sum(1) + (away @ pull * away).sum(1) / 2

    curves, reach = np.tile(prior, (len(logits), 1)), np.ones((len(logits), 1))
    lowest = loss(curves)
    for _ in range(_MOST_STEPS):
        chance = sigmoid(curves[:, :1] * logits + curves[:, 1:])
        errors, weights = sizes * chance - positives, sizes * chance * (1 - chance)
        gradient = np.array([(errors * logits).sum(1), errors.sum(1)]).T + (curves - prior) @ pull
        cross = weights * logits
        hessian = np.array([[(cross * logits).sum(1), cross.sum(1)], [cross.sum(1), weights.sum(1)]]).T
        step = np.linalg.solve(hessian + pull, gradient[..., None])[..., 0] * reach
        if np.abs(step).max() < 1e-3:
            break
        tried = loss(curves - step)
        better = (tried <= lowest)[:, None]
        curves = np.where(better, curves - step, curves)
        reach = np.where(better, np.minimum(2 * reach, 1), reach / 2)
        lowest = np.minimum(lowest, tried)
    return curves
