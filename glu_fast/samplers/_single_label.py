"""The GLU paper's baseline that drops every row with several labels, or none."""

import logging
from typing import Any

import numpy as np

from glu_serving.errors import GluError

from ..core.labels import Labels
from ._base import SizedSampler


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
