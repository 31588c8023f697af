"""The quick model: one logistic regression a label, as scikit-learn's `LogisticRegression(C=3)` would fit it."""

from __future__ import annotations

import numpy as np

from glu_serving.decisions import probabilities

from ._kernels.logistic import ascend
from .core.labels import Labels
from .core.vectors import Csr

COST = 3.0
_WIDTH = 32  # labels fitted together, which bounds memory however many there are
_ROWS_A_CALL = 1 << 17


def fit_predict(train: Csr, labels: Labels, held_out: Csr, *, cost: float = COST, epochs: int = 6) -> np.ndarray:
    """Fit on `train` and return the probabilities of `held_out`, rows x labels."""
    n_rows, n_labels = len(labels), len(labels.names)
    random = np.random.default_rng(0)
    orders = [random.permutation(n_rows) for _ in range(epochs)]
    counts, rows, matrix = labels.counts, labels.rows, held_out.to_sparse()
    logits = np.empty((matrix.shape[0], n_labels), np.float32)
    logits[:] = np.where(counts, 30, -30)  # for a label that every row has, or none
    learnable = np.flatnonzero((counts > 0) & (counts < n_rows))
    for first in range(0, len(learnable), _WIDTH):
        block = learnable[first : first + _WIDTH]
        lane = np.full(n_labels, -1)
        lane[block] = np.arange(len(block))
        lanes = lane[labels.indices]
        beliefs = np.zeros((n_rows, _WIDTH), np.float32)
        beliefs[rows[lanes >= 0], lanes[lanes >= 0]] = 1
        positives = np.zeros(_WIDTH)
        positives[: len(block)] = counts[block]
        weights = np.zeros((train.n_columns, _WIDTH), np.float32)
        bias = np.log((positives + 0.5) / (n_rows - positives + 0.5)).astype(np.float32)
        pull = np.zeros(_WIDTH, np.float32)
        for order in orders:
            bias += pull  # the intercept's penalty is centred on its last value, so in the end it has none
            before = bias.copy()
            for start in range(0, n_rows, _ROWS_A_CALL):
                ascend(*train[:3], order[start : start + _ROWS_A_CALL], np.float32(cost), beliefs, weights, bias)
            pull += bias - before
        logits[:, block] = (matrix @ weights + bias)[:, : len(block)]
    return probabilities(logits)
