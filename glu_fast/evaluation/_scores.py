"""Checked scores and labels, and where each label's positives rank among its scores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from glu_serving.errors import GluError

from ..core.labels import Labels, as_labels

_BLOCK = 16  # columns gathered at once: a cache line of float32


def check_scores(y_true: Any, scores: Any, names: Sequence[str] | None = None) -> tuple[Labels, np.ndarray]:
    """The true labels in the column order of `scores`, and `scores` as a finite float array."""
    try:
        scores = np.asarray(scores)
        scores = scores if scores.dtype in (np.float32, np.float64) else scores.astype(np.float64)
    except (TypeError, ValueError):
        raise GluError("The scores must be an array of numbers, rows x labels.") from None
    if scores.ndim != 2 or not scores.size:
        raise GluError(f"The scores must be rows x labels, with at least one of each; got shape {scores.shape}.")
    if not np.isfinite([scores.min(), scores.max()]).all():
        row, column = np.argwhere(~np.isfinite(scores))[0]
        raise GluError(f"The score of row {row}, column {column} is {scores[row, column]}; scores must be finite.")
    if names is not None and not len(names) == len(set(map(str, names))) == scores.shape[1]:
        raise GluError(f"The scores have {scores.shape[1]} columns, so labels must be that many different names.")
    truth = _match_columns(y_true, scores.shape[1], None if names is None else tuple(map(str, names)))
    if len(truth) != len(scores):
        raise GluError(f"y_true has {len(truth):,} rows but the scores have {len(scores):,}.")
    return truth, scores


def _match_columns(y_true: Any, width: int, names: tuple[str, ...] | None) -> Labels:
    """Named labels are matched by name; a matrix's columns and class ids are positions."""
    truth = as_labels(y_true)
    listed = not isinstance(y_true, Labels) and not hasattr(y_true, "columns") and _holds_names(y_true)
    if listed and names is None:
        raise GluError("y_true holds label names, so pass labels= with the names of the scores' columns.")
    named = listed or isinstance(y_true, Labels) or hasattr(y_true, "columns")
    if named and names is not None:
        if unknown := [name for name in truth.names if name not in names]:
            raise GluError(f"y_true has the label {unknown[0]!r}, which is not among the labels of the scores.")
        return truth.align(names)
    positions = tuple(map(str, range(width)))
    if not named and getattr(y_true, "ndim", 1) == 1 and set(truth.names) <= set(positions):
        truth = truth.align(positions)
    if len(truth.names) != width:
        raise GluError(f"y_true has {len(truth.names)} labels but the scores have {width} columns.")
    return Labels(truth.indptr, truth.indices, names or truth.names)


def _holds_names(y_true: Any) -> bool:
    if getattr(y_true, "ndim", 1) != 1:
        return False
    rows = (row if isinstance(row, list | tuple | set | frozenset | np.ndarray) else (row,) for row in y_true)
    return isinstance(next((label for row in rows for label in row if label is not None), None), str)


def logit(probabilities: np.ndarray) -> np.ndarray:
    """Finite log-odds, even of 0 and 1."""
    probabilities = np.clip(probabilities, 1e-15, 1 - 1e-8)
    return np.log(probabilities / (1 - probabilities))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """The inverse of `logit`, in float64."""
    return 1 / (1 + np.exp(-np.clip(logits, -40, 40)))


class Ranking(NamedTuple):
    """One label's scores, and what happens when the threshold is put at each of its positives, lowest first."""

    scores: np.ndarray  # of all rows, ascending
    fired: np.ndarray  # how many rows score at least as high as that positive
    hits: np.ndarray  # how many of those are positives

    def at(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many rows each threshold fires on, and its F1."""
        fired = len(self.scores) - self.scores.searchsorted(_rounded_up(thresholds, self.scores.dtype))
        return fired, 2 * self.fired[::-1].searchsorted(fired, "right") / np.maximum(fired + len(self.hits), 1)


def _rounded_up(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`values` in the scores' type, with the same effect. A search for float64 would convert all float32 scores."""
    rounded = values.astype(dtype)
    return np.where(rounded < values, np.nextafter(rounded, 2), rounded)


def rankings(truth: Labels, scores: np.ndarray) -> Iterator[Ranking]:
    """Each label's ranking. Precision and F1 peak only at positives, so no other row needs to be located."""
    positives = scores[truth.rows, truth.indices][np.argsort(truth.indices, kind="stable")]
    bounds = np.r_[0, np.cumsum(truth.counts)]
    for first in range(0, scores.shape[1], _BLOCK):
        for label, column in enumerate(_sorted_columns(scores[:, first : first + _BLOCK]), first):
            own = np.sort(positives[bounds[label] : bounds[label + 1]])
            yield Ranking(column, len(column) - column.searchsorted(own), len(own) - own.searchsorted(own))


def _sorted_columns(block: np.ndarray) -> np.ndarray:
    columns = np.empty(block.shape[::-1], block.dtype)
    for start in range(0, len(block), 4096):  # tiles that stay in the cache while they are turned
        columns[:, start : start + 4096] = block[start : start + 4096].T
    columns.sort()
    return columns
