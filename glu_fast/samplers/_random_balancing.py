"""LP-RUS, ML-RUS and ML-ROS: random resampling guided by label counts alone.

F. Charte, A. J. Rivera, M. J. del Jesus and F. Herrera, "Addressing imbalance in multilabel classification: Measures
and random resampling algorithms", 2015. https://doi.org/10.1016/j.neucom.2014.08.091

Without `keep`, each changes the size by a quarter, or stops sooner where its rule says. With `keep` the size is exact.
"""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from glu_serving.errors import GluError

from .._kernels.balancing import copy_in_rounds
from ..core.arrays import offsets, ranks_in_runs
from ..core.checks import check_growth, check_keep
from ..core.labels import Labels
from ._base import SizedSampler

_DEFAULT_CHANGE = 0.25


class LabelSetUnderSampler(SizedSampler):
    """LP-RUS: remove equally many random rows from each label set above the mean size, none to below that size.

    Where `keep` asks for fewer rows than that leaves, the largest label sets then shrink first.

    >>> LabelSetUnderSampler(keep=4).fit_resample(list("abcdef"), list("xxxxxy"))[1]
    ['x', 'x', 'x', 'y']
    """

    def _select(self, X: Any, labels: Labels) -> np.ndarray:
        n_rows, budget, generator = len(labels), self._budget(len(labels)), self._generator()
        sets, set_of_row = labels.label_sets()
        shuffled = generator.permutation(n_rows)
        by_set = np.argsort(set_of_row[shuffled], kind="stable")
        ranks = np.empty(n_rows, np.int64)  # a label set loses its highest ranks first
        ranks[by_set] = ranks_in_runs(set_of_row[shuffled][by_set])
        spare = ranks >= n_rows / len(sets)
        if budget is None:
            budget = n_rows - min(int(_DEFAULT_CHANGE * n_rows), int(spare.sum()))
        turns = np.where(spare, np.bincount(set_of_row)[set_of_row[shuffled]] - ranks, 2 * n_rows - ranks)
        # Among equal turns the order is random by label set, so that no set is favoured for its size or position.
        going = np.lexsort((generator.permutation(len(sets))[set_of_row[shuffled]], turns))
        return np.sort(shuffled[going[n_rows - budget :]])


class LabelUnderSampler(SizedSampler):
    """ML-RUS: remove random rows among those with no minority label, one whose imbalance ratio is over the mean.

    Where `keep` asks for fewer rows than have a minority label, those go at random too.

    >>> LabelUnderSampler(keep=4).fit_resample(list("abcdef"), list("xxxxxy"))[1]
    ['x', 'x', 'x', 'y']
    """

    def _select(self, X: Any, labels: Labels) -> np.ndarray:
        n_rows, budget, generator = len(labels), self._budget(len(labels)), self._generator()
        ordinary = np.ones(n_rows, bool)
        ordinary[labels.rows[np.isin(labels.indices, _imbalance(labels.counts)[1])]] = False
        if budget is None:
            budget = n_rows - min(int(_DEFAULT_CHANGE * n_rows), int(ordinary.sum()))
        shuffled = generator.permutation(n_rows)
        return np.sort(shuffled[np.argsort(ordinary[shuffled], kind="stable")[:budget]])


class LabelOverSampler(SizedSampler):
    """ML-ROS: minority labels take turns to copy a random row, each until its imbalance ratio falls to the mean ratio.

    Every row stays, so `keep` is a factor of 1.0 or more, or a row count of at least the input's. Where it asks for
    more than the turns give, they start again from the new counts; once all labels are level, any row may be copied.

    >>> LabelOverSampler(keep=7).fit_resample(list("abcdef"), list("xxxxxy"))[0]
    ['a', 'b', 'c', 'd', 'e', 'f', 'f']
    """

    def _select(self, X: Any, labels: Labels) -> np.ndarray:
        n_rows, generator = len(labels), self._generator()
        wanted = self._copies_wanted(n_rows)
        counts, rows = labels.counts, [np.arange(n_rows)]
        bags = labels.rows[np.argsort(labels.indices, kind="stable")], offsets(counts)
        draws = generator.random(wanted)
        while len(draws):
            mean_ratio, minority = _imbalance(counts)
            generator.shuffle(minority)
            rows.append(copy_in_rounds(labels.indptr, labels.indices, counts, *bags, minority, mean_ratio, draws))
            draws = draws[len(rows[-1]) :]
            if self.keep is None:
                break
            if not len(rows[-1]):
                rows.append((draws * n_rows).astype(np.int64))
                break
        return np.sort(np.concatenate(rows))

    def _copies_wanted(self, n_rows: int) -> int:
        check_keep(self.keep, grows=True)
        if self.keep is None:
            return int(_DEFAULT_CHANGE * n_rows)
        size = self.keep if isinstance(self.keep, Integral) else self.keep * n_rows
        check_growth("keep", size, n_rows)
        if size < n_rows:
            raise GluError(f"ML-ROS only adds rows, so keep must be at least the {n_rows:,} there are; got {size:,}.")
        return round(size) - n_rows


def _imbalance(counts: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean over labels with rows of largest count / own count, and the minority labels, which exceed it."""
    present = np.flatnonzero(counts)
    ratios = counts.max(initial=0) / counts[present]
    mean_ratio = float(ratios.mean()) if len(present) else 1.0
    return mean_ratio, present[ratios > mean_ratio]
