"""REMEDIAL: resampling by decoupling highly imbalanced labels."""

from typing import Any

import numpy as np

from ..core.imbalance import Imbalance
from ..core.labels import Labels
from ._minority import has_any, split_labels
from ._rewriting import RewritingSampler, Rewritten


class REMEDIAL(RewritingSampler):
    """Split each row that joins very common and very rare labels into two rows, one with each kind.

    A row is split if it has both minority and majority labels and its SCUMBLE, which measures how unequal its labels'
    counts are, is above the mean. It keeps its majority labels, and a copy at the end takes the minority ones. `X` is
    not looked at, so it may be texts or a matrix of any size. The result's labels are for training only: each of the
    two rows lacks labels that are true of it.

    Attributes
    ----------
    source_indices_ : ndarray
        For each row of the result, the position in the input of the row whose text or features it has.

    References
    ----------
    Charte, Rivera, del Jesus and Herrera (2019). Dealing with difficult minority labels in imbalanced mutilabel data
    sets. https://doi.org/10.1016/j.neucom.2016.08.158

    Examples
    --------
    >>> REMEDIAL().fit_resample(["tasty", "fresh", "cheap and good"], [["food"], ["food"], ["food", "price"]])
    (['tasty', 'fresh', 'cheap and good', 'cheap and good'], [['food'], ['food'], ['food'], ['price']])
    """

    def _rewrite(self, X: Any, labels: Labels) -> Rewritten:
        _, minority, majority = split_labels(labels.counts)
        imbalance, set_of_row = Imbalance.of_rows(labels)
        scumble = imbalance.scumbles[set_of_row]
        above_mean = scumble > scumble.mean() + 1e-12  # where all rows are alike, rounding must not decide
        is_split = above_mean & has_any(labels, minority) & has_any(labels, majority)
        split_rows = np.flatnonzero(is_split)

        rows = labels.rows  # of each (row, label) pair; those that move get the position of their row's copy
        moves = is_split[rows] & np.isin(labels.indices, minority)
        rows[moves] = len(labels) + np.searchsorted(split_rows, rows[moves])
        n_rows = len(labels) + len(split_rows)
        return Rewritten(split_rows, Labels.from_pairs(rows, labels.indices, n_rows, labels.names))
