"""The GLU paper's two baselines that look at no text."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np

from glu_serving.errors import GluError

from ..core.labels import Labels
from ..glu.caps import level_caps
from ..glu.rule import Rule
from ._base import SizedSampler


class RandomSampler(SizedSampler):
    """Keep `keep` rows at random; by default, as many as `GroupLevelUnderSampler()` keeps.

    >>> len(RandomSampler(keep=0.5).fit(["a", "b", "c", "d"], ["x", "x", "x", "y"]).sample_indices_)
    2
    """

    def _select(self, X: Any, labels: Labels) -> np.ndarray:
        budget = self._budget(len(labels)) or _rows_under_paper_rule(labels)
        return np.sort(self._generator().choice(len(labels), budget, replace=False))


class SingleLabelSampler(SizedSampler):
    """Keep the rows that have exactly one label; with `keep`, no more of them than that, at random.

    >>> SingleLabelSampler().fit_resample(["a", "b", "c"], [["x"], ["x", "y"], []])
    (['a'], [['x']])
    """

    def _select(self, X: Any, labels: Labels) -> np.ndarray:
        rows = np.flatnonzero(labels.levels == 1)
        if not len(rows):
            raise GluError("No row has exactly one label, so the single-label method would keep nothing.")
        budget = self._budget(len(labels)) or len(rows)
        if budget > len(rows):
            logging.getLogger(__name__).info(
                f"Only {len(rows):,} of the {budget:,} rows wanted have exactly one label."
            )
        return np.sort(self._generator().permutation(rows)[:budget])


def _rows_under_paper_rule(labels: Labels) -> int:
    sets, set_of_row = labels.label_sets()
    sizes = np.bincount(set_of_row)
    caps = level_caps(sets.levels, sizes, Rule())[sets.levels]
    return int(np.where(caps > 0, np.minimum(sizes, caps), sizes).sum())
