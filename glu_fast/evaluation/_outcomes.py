"""What went right and wrong in each row, and the metrics that follow from counting it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.arrays import offsets, take_spans
from ..core.labels import Labels
from ._scores import Scored, row_chunks


class Counts(NamedTuple):
    """Sums of outcomes. The first three have a value for each label along their last axis."""

    tp: np.ndarray  # true positives
    fp: np.ndarray  # false positives
    fn: np.ndarray  # false negatives
    wrong_rows: np.ndarray


class Swaps(NamedTuple):
    """Pairs of columns in ascending order: one that was missed, and one that was wrongly given in the same rows."""

    missed: np.ndarray
    spurious: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Each row's labels by what became of them. Cells that are not annotated are in none of the three."""

    found: Labels  # true and predicted
    spurious: Labels  # predicted, but not true
    missed: Labels  # true, but not predicted
    annotated_rows: np.ndarray  # for each label, how many rows say whether it applies
    judged_rows: int  # how many rows say so of any label

    @cached_property
    def wrong(self) -> np.ndarray:
        """Whether each row has a spurious or a missed label."""
        return (self.spurious.levels > 0) | (self.missed.levels > 0)

    @cached_property
    def counts(self) -> Counts:
        """The sums over all rows."""
        return Counts(self.found.counts, self.spurious.counts, self.missed.counts, self.wrong.sum())

    @property
    def predicted(self) -> Labels:
        """The labels that the model gave."""
        rows = np.r_[self.found.rows, self.spurious.rows]
        columns = np.r_[self.found.indices, self.spurious.indices]
        return Labels.from_pairs(rows, columns, len(self.found), self.found.names)

    def swaps(self) -> Swaps:
        """How many rows have each pair of a missed and a spurious label."""
        width = len(self.found.names)
        indptr, entries = take_spans(self.spurious.indptr, self.missed.rows)
        missed = np.repeat(self.missed.indices.astype(np.int64), indptr[1:] - indptr[:-1])
        pairs, rows = np.unique(missed * width + self.spurious.indices[entries], return_counts=True)
        return Swaps(pairs // width, pairs % width, rows)

    def only(self, names: tuple[str, ...]) -> Outcomes:
        """The outcomes of some labels, in this order."""
        position = {name: column for column, name in enumerate(self.found.names)}
        annotated_rows = self.annotated_rows[[position[name] for name in names]]
        found, spurious, missed = (labels.align(names) for labels in (self.found, self.spurious, self.missed))
        return Outcomes(found, spurious, missed, annotated_rows, self.judged_rows)

    def metrics(self, counts: Counts | None = None) -> dict[str, np.ndarray]:
        """Every metric that follows from these outcomes' counts, or from reweighted `counts` of the same rows."""
        tp, fp, fn, wrong_rows = counts or self.counts
        each = label_scores(tp, fp, fn)
        n_labels = np.count_nonzero(self.annotated_rows)  # the others have scores of 0, which add nothing
        macro = {name: values.sum(-1) / n_labels for name, values in each.items()}
        micro = label_scores(tp.sum(-1), fp.sum(-1), fn.sum(-1))
        hamming = (fp + fn).sum(-1) / self.annotated_rows.sum()
        return {
            **{f"macro_{name}": values for name, values in macro.items()},
            **{f"micro_{name}": values for name, values in micro.items()},
            "subset_accuracy": 1 - wrong_rows / self.judged_rows,
            "label_accuracy": 1 - hamming,
            "hamming_loss": hamming,
            "divergence": macro["f1"] - micro["f1"],
            **each,
        }


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """`part / whole`, and 0 where both are 0."""
    return part / (whole + (whole == 0))


def label_scores(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray) -> dict[str, np.ndarray]:
    """Precision, recall and F1; each is 0 where it is undefined, as with scikit-learn's `zero_division=0`."""
    return {"precision": ratio(tp, tp + fp), "recall": ratio(tp, tp + fn), "f1": ratio(2 * tp, 2 * tp + fp + fn)}


class Judged(NamedTuple):
    """The result of `judge`."""

    outcomes: Outcomes
    true_scores: np.ndarray  # the score of each entry of the true labels
    missed_scores: np.ndarray  # of each entry of `outcomes.missed`
    spurious_scores: np.ndarray  # of each entry of `outcomes.spurious`


def judge(scored: Scored, decide: Callable[[np.ndarray], np.ndarray]) -> Judged:
    """Compare the truth with what `decide` makes of the scores, a few rows at a time."""
    truth, scores, annotated = scored
    n_rows, width = scores.shape
    true_cells = truth.rows * width + truth.indices  # a cell is a position in the flattened scores
    was_found, true_scores, spurious_cells, spurious_scores = [], [], [], []
    for rows in row_chunks(n_rows, width):
        chunk, first_cell = scores[rows], rows.start * width
        fired = decide(chunk) if annotated is None else decide(chunk) & annotated[rows]
        fired, flat_scores = fired.ravel(), chunk.ravel()
        own = true_cells[truth.indptr[rows.start] : truth.indptr[rows.stop]] - first_cell
        was_found.append(fired[own])
        true_scores.append(flat_scores[own])
        fired[own] = False
        spurious = np.flatnonzero(fired)
        spurious_cells.append(spurious + first_cell)
        spurious_scores.append(flat_scores[spurious])

    def as_labels(cells: np.ndarray) -> Labels:
        row, column = np.divmod(cells, width)
        return Labels(offsets(np.bincount(row, minlength=n_rows)), column.astype(np.int32), truth.names)

    found, of_truth = np.concatenate(was_found), np.concatenate(true_scores)
    outcomes = Outcomes(
        as_labels(true_cells[found]),
        as_labels(np.concatenate(spurious_cells)),
        as_labels(true_cells[~found]),
        scored.annotated_rows,
        n_rows if annotated is None else int(annotated.any(1).sum()),
    )
    return Judged(outcomes, of_truth, of_truth[~found], np.concatenate(spurious_scores))
