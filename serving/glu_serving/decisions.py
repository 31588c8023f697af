"""From logits to probabilities, and from probabilities to labels."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from .manifest import Task

Aspects = Sequence[Sequence[int]]  # the columns of each aspect's values


def probabilities(logits: np.ndarray, task: Task = "multilabel") -> np.ndarray:
    """float32, texts x labels: each label's sigmoid, or the softmax where a text has exactly one label."""
    logits = np.asarray(logits, np.float32)
    if task == "multilabel":
        return 1 / (1 + np.exp(np.minimum(-logits, 80)))
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def log_odds(scores: np.ndarray | Sequence[float]) -> np.ndarray:
    """The logits of scores from 0 to 1, in float64. They are finite even for a score that has rounded to 0 or 1."""
    bounded = np.asarray(scores, np.float64).clip(1e-7, 1 - 1e-7)
    return np.log(bounded / (1 - bounded))


def decide(
    scores: np.ndarray, thresholds: Sequence[float] | np.ndarray, task: Task = "multilabel", aspects: Aspects = ()
) -> np.ndarray:
    """Boolean, texts x labels: the labels at or above their thresholds, or the best one of a single-label task.

    A threshold of 1 is never reached, although a score may round to 1.
    Where several values of one aspect reach their thresholds, only the one with the highest score applies.
    """
    if task == "single-label":
        return _highest(scores)
    limits = np.asarray(thresholds, np.float64)
    chosen = scores >= np.where(limits < 1, limits, np.inf)
    if len(aspects):
        columns, firsts = _end_to_end(tuple(map(tuple, aspects)))
        rows, clashing = (np.add.reduceat(chosen[:, columns], firsts, axis=1, dtype=np.int32) > 1).nonzero()
        for aspect in set(clashing.tolist()):
            cells = np.ix_(rows[clashing == aspect], aspects[aspect])
            chosen[cells] = _highest(np.where(chosen[cells], scores[cells], -1))
    return chosen


def ranked(
    scores: np.ndarray, thresholds: Sequence[float] | np.ndarray, task: Task = "multilabel", aspects: Aspects = ()
) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of each label that `decide` gives: row by row, and within a row best first."""
    rows, columns = decide(scores, thresholds, task, aspects).nonzero()
    return rows, columns[np.lexsort((-scores[rows, columns], rows))]


def _highest(scores: np.ndarray) -> np.ndarray:
    return scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1])


@lru_cache(maxsize=32)
def _end_to_end(aspects: Aspects) -> tuple[np.ndarray, np.ndarray]:
    """The columns of all the aspects, and where each aspect's begin."""
    return np.concatenate(aspects), np.cumsum([0, *map(len, aspects[:-1])])
