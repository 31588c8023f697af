"""Random undersampling, the GLU paper's plainest baseline."""

from typing import Any

import numpy as np

from ..core.labels import Labels
from ..glu.caps import capped_sizes, level_caps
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


def _rows_under_paper_rule(labels: Labels) -> int:
    sets, set_of_row = labels.label_sets()
    sizes = np.bincount(set_of_row)
    return int(capped_sizes(sets.levels, sizes, level_caps(sets.levels, sizes, Rule())).sum())
