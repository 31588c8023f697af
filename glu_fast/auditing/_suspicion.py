"""From a model's scores to how likely each row's labels are wrong, and what they should be.

A row is taken to be right, or to have had one slip: a label left out, a label added, or one swapped for another. By
Bayes' rule, the odds of a slip are its prior odds, times how much likelier the model finds the label sets that one
slip would turn into the row's own. That ratio is first corrected for how timid or bold the model proves to be.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..core.labels import Labels
from ..linear import rows_by_label
from ._sample import Sample

SUSPICIOUS = 0.5  # from here on a row is listed, and other labels are suggested
_WRONG_SHARE = 0.1  # of the rows, before any text is read
_CLEAR_GAP = 16  # weaker evidence of a missing label is discounted, since a model of words finds it in many right rows
_NO_LABEL = -1


class Opinion(NamedTuple):
    """What the audit makes of every row."""

    suspicion: np.ndarray
    suggested: Labels


class _Candidates:
    """For each row, the odds of the labels that it might gain, or of those that it might lose."""

    def __init__(self, n_rows: int) -> None:
        self.total = np.zeros(n_rows, np.float32)
        self.best_odds = np.zeros(n_rows, np.float32)
        self.best = np.full(n_rows, _NO_LABEL, np.int32)

    def add(self, label: int, odds: np.ndarray, rows: np.ndarray | None = None) -> None:
        """Take one label's odds for these rows, or for all."""
        where = slice(None) if rows is None else rows
        self.total[where] += odds
        better = np.flatnonzero(odds > self.best_odds[where])
        better_rows = better if rows is None else rows[better]
        self.best_odds[better_rows], self.best[better_rows] = odds[better], label


class Evidence:
    """What a model's scores say about each row. They come a label at a time, so memory does not grow with labels."""

    def __init__(
        self, logits: Iterable[np.ndarray], labels: Labels, unannotated: Labels | None, single_label: bool
    ) -> None:
        n_rows, n_labels = len(labels), len(labels.names)
        self._labels, self._single_label = labels, single_label
        self._gains, self._losses = _Candidates(n_rows), _Candidates(n_rows)
        self._sample = Sample(labels, unannotated)
        gaps = [np.zeros(0, np.int64)] * n_labels if unannotated is None else rows_by_label(unannotated)
        for label, (label_logits, rows) in enumerate(zip(logits, rows_by_label(labels), strict=True)):
            bounded = np.clip(label_logits, -16, 16)
            self._sample.add(label, bounded[self._sample.rows])
            odds = np.exp(bounded)
            if single_label:
                odds /= 1 + odds  # the odds of one class against another are the ratio of their probabilities
            self._losses.add(label, _pick_chance(len(rows) / n_rows, n_labels) / odds[rows], rows)
            odds[rows] = odds[gaps[label]] = 0
            self._gains.add(label, odds)
        self.sharpness = self._sample.sharpness()

    def opinion(self, aspects: Sequence[Sequence[str]] = ()) -> Opinion:
        """Each row's suspicion. The labels suggested for a suspicious row undo its likeliest slip."""
        gains, losses, levels = self._gains, self._losses, self._labels.levels
        n_labels = max(1, len(self._labels.names))
        weights = self._sample.level_weights()
        # Each factor is the chance that a slip of its kind picks a given label, times the weight of the other level.
        left_out = weights[levels + 1] / weights[levels] / (levels + 1)
        added = weights[np.maximum(levels - 1, 0)] / weights[levels] * n_labels / (n_labels - levels + 1)
        swapped = n_labels / np.maximum(levels * (n_labels - levels), 1)
        if self._single_label:
            left_out = added = np.zeros(len(levels))
        gap = left_out * gains.total
        clarity = np.minimum(gap**self.sharpness / _CLEAR_GAP, 1)
        ratio = gap * clarity + added * losses.total + swapped * gains.total * losses.total
        odds = _WRONG_SHARE / (1 - _WRONG_SHARE) * ratio**self.sharpness
        suspicion = odds / (1 + odds)

        slips = [left_out * gains.best_odds, added * losses.best_odds, swapped * gains.best_odds * losses.best_odds]
        slip, is_suspicious = np.argmax(slips, axis=0), suspicion >= SUSPICIOUS
        gained = np.where(is_suspicious & (slip != 1), gains.best, _NO_LABEL)
        lost = np.where(is_suspicious & (slip != 0), losses.best, _NO_LABEL)
        return Opinion(suspicion, _edited(self._labels, gained, lost, aspects))


def _pick_chance(share: float, n_labels: int) -> float:
    """The chance that a slip adds the label that this share of the rows has.

    Slips pick all labels alike. But a label that is rarer than slips alone would make it is evidently not picked so
    often, and its rows are not to be suspected just because no model can learn it.
    """
    over_slips = share / (_WRONG_SHARE / n_labels)
    return min(1 / n_labels, max(share, over_slips**2 / n_labels))


def _edited(labels: Labels, gained: np.ndarray, lost: np.ndarray, aspects: Sequence[Sequence[str]]) -> Labels:
    """Each row with one label more and one less. A new value of an aspect takes the place of its old one."""
    position = {name: at for at, name in enumerate(labels.names)}
    aspect_of = np.r_[np.arange(len(position)), _NO_LABEL]
    for values in aspects:
        aspect_of[[position[value] for value in values]] = position[values[0]]
    rows, columns = labels.rows, labels.indices
    is_kept = (columns != lost[rows]) & (aspect_of[columns] != aspect_of[gained[rows]])
    gainers = np.flatnonzero(gained != _NO_LABEL)
    rows, columns = np.r_[rows[is_kept], gainers], np.r_[columns[is_kept], gained[gainers]]
    return Labels.from_pairs(rows, columns, len(labels), labels.names)
