"""L2-regularised logistic regression for a block of labels at once, by coordinate ascent on the dual."""

import numpy as np

from .jit import kernel

_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
_BIAS_STEP = np.float32(0.05)  # the squared value of the constant feature that carries the intercept


@kernel(inline="always")
def _sigmoid(logit: np.float32) -> np.float32:
    """Within 1e-6 of the sigmoid, and free of library calls, so that loops over labels become SIMD."""
    t = min(abs(logit), np.float32(30)) * np.float32(1 / 16)
    tail = np.float32(1 / 24) + t * (np.float32(1 / 120) + t * np.float32(1 / 720))
    power = _ONE + t * (_ONE + t * (_HALF + t * (np.float32(1 / 6) + t * tail)))
    power *= power
    power *= power
    power *= power
    small = _ONE / (_ONE + power * power)
    return _ONE - small if logit > 0 else small


@kernel(fastmath={"contract", "nnan", "nsz"})
def ascend(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    order: np.ndarray,
    cost: np.float32,
    beliefs: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
) -> None:
    """Take one step for each row of `order`. `beliefs` is rows x labels, `weights` terms x labels.

    Throughout, weights = cost x sum over rows of (target - belief) x row; at the optimum a belief is the model's
    probability. A step divides by the largest curvature between the two, so it never lowers the dual.
    A negative belief marks a cell that is not learned from.
    """
    width = len(bias)
    logits, steps = np.empty(width, np.float32), np.empty(width, np.float32)
    for row in order:
        length = _BIAS_STEP
        for label in range(width):
            logits[label] = bias[label]
        for at in range(indptr[row], indptr[row + 1]):
            term, value = np.uint32(indices[at]), data[at]
            length += value * value
            for label in range(width):
                logits[label] += value * weights[term, label]
        for label in range(width):
            old, new = beliefs[row, label], _sigmoid(logits[label])
            steepest = min(max(_HALF, min(old, new)), max(old, new))
            change = (new - old) / (_ONE + cost * length * steepest * (_ONE - steepest))
            change = change if old >= 0 else _ZERO
            beliefs[row, label] = old + change
            steps[label] = -cost * change
        for label in range(width):
            bias[label] += _BIAS_STEP * steps[label]
        for at in range(indptr[row], indptr[row + 1]):
            term, value = np.uint32(indices[at]), data[at]
            for label in range(width):
                weights[term, label] += value * steps[label]


@kernel(fastmath={"contract", "nnan", "nsz"})
def logits_by_fold(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    first_lanes: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Fill `logits`, labels x rows. Each row is scored by the columns of `weights` that start at its first lane."""
    for row in range(len(first_lanes)):
        for label in range(len(logits)):
            lane = np.uint32(first_lanes[row] + label)
            logit = bias[lane]
            for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                logit += data[at] * weights[np.uint32(indices[at]), lane]
            logits[label, row] = logit
