"""Checked scores and labels, as every function of this folder takes them."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from glu_serving.decisions import Aspects
from glu_serving.errors import GluError

from ..core.labels import Labels, as_labels

CELLS_AT_ONCE = 1 << 22  # rows x labels in one piece of work, which bounds memory however many labels there are


class Scored(NamedTuple):
    """Scores beside the true labels, in the same column order."""

    truth: Labels  # without the cells that are not annotated
    scores: Any  # a float array, rows x labels, or `StoredScores`
    annotated: np.ndarray | None  # boolean, rows x labels; None if every cell is

    @property
    def annotated_rows(self) -> np.ndarray:
        """For each label, how many rows say whether it applies."""
        return np.full(len(self.truth.names), len(self.truth)) if self.annotated is None else self.annotated.sum(0)


def check_scores(y_true: Any, scores: Any, names: Sequence[str] | None = None, annotated: Any = None) -> Scored:
    """Check what a caller passed, and put the true labels in the column order of `scores`."""
    scores = as_floats(scores)
    if names is not None and not len(names) == len(set(map(str, names))) == scores.shape[1]:
        raise GluError(f"The scores have {scores.shape[1]} columns, so labels must be that many different names.")
    truth = _match_columns(y_true, scores.shape[1], None if names is None else tuple(map(str, names)))
    if len(truth) != len(scores):
        raise GluError(f"y_true has {len(truth):,} rows but the scores have {len(scores):,}.")
    return only_annotated(truth, scores, annotated)


def only_annotated(truth: Labels, scores: Any, annotated: Any) -> Scored:
    """Drop the true labels of the cells that are not annotated."""
    if annotated is None:
        return Scored(truth, scores, None)
    annotated = np.asarray(annotated)
    if annotated.dtype != bool or annotated.shape != scores.shape:
        raise GluError(f"annotated must be a boolean array with the scores' shape, {scores.shape}.")
    if not annotated.any():
        raise GluError("No label is annotated in any row, so there is nothing to compare the scores with.")
    kept = annotated[truth.rows, truth.indices]
    return Scored(Labels.from_pairs(truth.rows[kept], truth.indices[kept], len(truth), truth.names), scores, annotated)


def check_probabilities(scores: np.ndarray) -> None:
    """Refuse scores that lie outside 0 to 1."""
    if scores.min() < 0 or scores.max() > 1:
        raise GluError("Thresholds are tuned on probabilities from 0 to 1. Apply a sigmoid to logits first.")


def check_thresholds(thresholds: Any, width: int) -> np.ndarray:
    """One float64 threshold for each label."""
    try:
        values = np.broadcast_to(np.asarray(thresholds, np.float64), width).copy()
    except TypeError, ValueError:
        values = np.array([np.nan])
    if np.isnan(values).any():
        raise GluError(f"The thresholds must be one number, or one for each of the {width} labels.")
    return values


def check_aspects(aspects: Aspects, width: int) -> list[list[int]]:
    """The columns of each aspect's values."""
    try:
        groups = [[operator.index(column) for column in values] for values in aspects]
    except TypeError:
        groups = [[]]
    columns = [column for values in groups for column in values]
    if not all(groups) or len(set(columns)) < len(columns) or not set(columns) <= set(range(width)):
        raise GluError(f"aspects must hold a list of columns, from 0 to {width - 1}, for each aspect, and none twice.")
    return groups


def check_one_label_a_row(truth: Labels) -> None:
    """Refuse rows with several labels."""
    if truth.levels.max() > 1:
        raise GluError(f"The task is single-label, but row {truth.levels.argmax()} has several labels.")


def row_chunks(n_rows: int, width: int) -> Iterator[slice]:
    """Runs of rows that hold about `CELLS_AT_ONCE` cells each."""
    step = max(1, CELLS_AT_ONCE // width)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def as_floats(scores: Any) -> np.ndarray:
    """The scores as a finite float array, rows x labels. An array of float32 or float64 is not copied."""
    try:
        scores = np.asarray(scores)
        if scores.dtype not in (np.float32, np.float64):
            scores = scores.astype(np.float32 if scores.dtype in (np.bool_, np.float16) else np.float64)
    except TypeError, ValueError:
        raise GluError("The scores must be an array of numbers, rows x labels.") from None
    if scores.ndim != 2 or not scores.size:
        raise GluError(f"The scores must be rows x labels, with at least one of each; got shape {scores.shape}.")
    if not np.isfinite([scores.min(), scores.max()]).all():
        row, column = np.argwhere(~np.isfinite(scores))[0]
        raise GluError(f"The score of row {row}, column {column} is {scores[row, column]}; scores must be finite.")
    return scores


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


def logit(probabilities: np.ndarray | float) -> np.ndarray:
    """Finite log-odds, even of 0 and 1."""
    probabilities = np.minimum(np.maximum(probabilities, 1e-15), 1 - 1e-8)
    return np.log(probabilities / (1 - probabilities))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """The inverse of `logit`, in float64."""
    return 1 / (1 + np.exp(np.minimum(-logits, 40)))
