"""The quick model: one logistic regression a label, as scikit-learn's `LogisticRegression(C=3)` would fit it."""

from collections.abc import Iterator, Sequence

import numpy as np

from ._kernels.logistic import ascend, logits_by_fold
from ._support.threads import thread_map
from .core.labels import Labels
from .core.vectors import Csr

COST = 3.0
LANES = 32  # regressions that are fitted together, which bounds memory however many labels there are
_ROWS_A_CALL = 1 << 17
_LEFT_OUT = -1  # in place of a target of 0 or 1
_NEGATIVE_ROWS = 4_000_000  # shared among the labels; a label learns from at least the next number of rows without it
_FEWEST_NEGATIVE_ROWS = 50_000


def fit_predict(train: Csr, labels: Labels, held_out: Csr, *, cost: float = COST, epochs: int = 6) -> np.ndarray:
    """Fit on `train` and return the logits of `held_out`, rows x labels."""
    n_rows, n_labels = len(labels), len(labels.names)
    random = np.random.default_rng(0)
    orders = [random.permutation(n_rows) for _ in range(epochs)]
    counts, rows, matrix = labels.counts, labels.rows, held_out.to_sparse()
    logits = np.empty((matrix.shape[0], n_labels), np.float32)
    logits[:] = np.where(counts, 30, -30)  # for a label that every row has, or none
    learnable = np.flatnonzero((counts > 0) & (counts < n_rows))
    for first in range(0, len(learnable), LANES):
        block = learnable[first : first + LANES]
        lane = np.full(n_labels, -1)
        lane[block] = np.arange(len(block))
        lanes = lane[labels.indices]
        targets = np.zeros((n_rows, LANES), np.float32)
        targets[rows[lanes >= 0], lanes[lanes >= 0]] = 1
        positives = np.zeros(LANES)
        positives[: len(block)] = counts[block]
        weights, bias = _fit(train, targets, prior_logits(positives, n_rows - positives), orders, cost)
        logits[:, block] = (matrix @ weights + bias)[:, : len(block)]
    return logits


def out_of_fold_logits(
    vectors: Csr,
    labels: Labels,
    folds: np.ndarray,
    unannotated: Labels | None = None,
    *,
    cost: float = COST,
    epochs: int = 4,
    seed: int = 0,
    n_jobs: int | None = -1,
) -> Iterator[np.ndarray]:
    """For each label in turn, every row's logit under a model that was fitted on the other folds.

    `folds` numbers each row's fold from 0, and there are at most `LANES`. Nothing is learned from `unannotated` cells.
    Where rows and labels are both many, a label learns from all its own rows and a random sample of the others.
    """
    n_rows, n_labels, n_folds = len(labels), len(labels.names), int(folds.max()) + 1
    labels_a_block = LANES // n_folds
    sampled_share = min(1.0, max(_FEWEST_NEGATIVE_ROWS, _NEGATIVE_ROWS / max(1, n_labels)) / n_rows)
    is_sampled = np.random.default_rng(seed).random(n_rows) < sampled_share
    positive_rows = rows_by_label(labels)
    unannotated_rows = None if unannotated is None else rows_by_label(unannotated)

    def score_block(first: int) -> np.ndarray:
        block = range(first, min(first + labels_a_block, n_labels))
        targets = np.tile(np.where(is_sampled, 0, _LEFT_OUT).astype(np.int8), (len(block), 1))
        for label_targets, label in zip(targets, block, strict=True):
            label_targets[positive_rows[label]] = 1
            if unannotated_rows is not None:
                label_targets[unannotated_rows[label]] = _LEFT_OUT
        weights, bias = _fit_folds(vectors, targets, folds, n_folds, cost, epochs, seed)
        logits = np.empty(targets.shape, np.float32)
        logits_by_fold(*vectors[:3], folds.astype(np.int32) * len(block), weights, bias, logits)
        return logits + np.float32(np.log(sampled_share))  # the odds were raised by leaving out negative rows

    for logits in thread_map(score_block, range(0, n_labels, labels_a_block), n_jobs):
        yield from logits


def rows_by_label(labels: Labels) -> list[np.ndarray]:
    """For each label, the ascending rows that have it."""
    by_label = labels.rows[np.argsort(labels.indices, kind="stable")]
    return np.split(by_label, np.cumsum(labels.counts)[:-1])


def _fit_folds(
    vectors: Csr, targets: np.ndarray, folds: np.ndarray, n_folds: int, cost: float, epochs: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a few labels once without each fold, all in the same passes. `targets` is labels x rows.

    Lane `fold * labels + label` of the weights and the bias has not seen that fold.
    """
    n_labels = len(targets)
    rows = np.flatnonzero((targets != _LEFT_OUT).any(axis=0))
    if len(rows) < len(folds):
        vectors, targets, folds = vectors.take(rows), targets[:, rows], folds[rows]
    lane_targets = np.full((LANES, len(rows)), _LEFT_OUT, np.int8)
    for fold in range(n_folds):
        lane_targets[fold * n_labels : (fold + 1) * n_labels] = np.where(folds == fold, _LEFT_OUT, targets)
    positives, negatives = ([np.count_nonzero(lane == target) for lane in lane_targets] for target in (1, 0))
    random = np.random.default_rng(seed)
    orders = [random.permutation(len(rows)) for _ in range(epochs)]
    start = prior_logits(np.array(positives), np.array(negatives))
    return _fit(vectors, np.ascontiguousarray(lane_targets.T, np.float32), start, orders, cost)


def prior_logits(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """What is known of each label before a text is read, from how many rows have it and how many do not."""
    return np.log((positives + 0.5) / (negatives + 0.5)).astype(np.float32)


def _fit(
    vectors: Csr, targets: np.ndarray, bias: np.ndarray, orders: Sequence[np.ndarray], cost: float
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, terms x lanes, and the bias. `targets`, rows x lanes, and the first `bias` are overwritten."""
    weights = np.zeros((vectors.n_columns, LANES), np.float32)
    pull = np.zeros(LANES, np.float32)
    for order in orders:
        bias += pull  # the intercept's penalty is centred on its last value, so in the end it has none
        before = bias.copy()
        for start in range(0, len(order), _ROWS_A_CALL):
            ascend(*vectors[:3], order[start : start + _ROWS_A_CALL], np.float32(cost), targets, weights, bias)
        pull += bias - before
    return weights, bias
