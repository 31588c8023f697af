"""Group-Level Undersampling, followed by oversampling of the rare label sets."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.arrays import ranks_in_runs
from ..core.checks import check_growth, check_number
from ..core.labels import Labels
from ._glu import GroupLevelUnderSampler


class HybridSampler(GroupLevelUnderSampler):
    """Run `GroupLevelUnderSampler`, then repeat kept rows, as evenly as can be, until each label set has `floor`.

    The other settings are that sampler's, so `keep` counts rows before any is repeated.

    >>> HybridSampler(floor=2).fit_resample(["dog barks", "cat meows", "dog eats"], ["sound", "sound", "eat"])[0]
    ['dog barks', 'cat meows', 'dog eats', 'dog eats']
    """

    def __init__(
        self,
        *,
        floor: int = 5,
        ratio_baseline: float = 10,
        min_member: int = 10,
        headroom: float = 0.2,
        keep: float | None = None,
        select: str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        rule: dict[str, Any] = {"ratio_baseline": ratio_baseline, "min_member": min_member, "headroom": headroom}
        super().__init__(**rule, keep=keep, select=select, random_state=random_state, n_jobs=n_jobs)
        self.floor = floor

    def _select(self, X: Any, labels: Labels) -> np.ndarray:
        check_number("floor", self.floor, 1)
        kept = super()._select(X, labels)
        sets, set_of_row = labels.take(kept).label_sets()
        check_growth("floor", int(self.floor) * len(sets), len(labels))
        order = np.lexsort((np.random.default_rng(self._seed()).random(len(kept)), set_of_row))
        sizes = np.bincount(set_of_row)[set_of_row[order]]
        times, spare = np.divmod(np.maximum(sizes, self.floor), sizes)
        rows = np.sort(np.repeat(kept[order], times + (ranks_in_runs(set_of_row[order]) < spare)))
        after = np.where(self.report_.after > 0, np.maximum(self.report_.after, self.floor), 0)
        self.report_ = replace(self.report_, after=after, copies=len(rows) - len(kept))
        return rows
