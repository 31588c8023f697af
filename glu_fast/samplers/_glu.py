"""Group-Level Undersampling."""

from typing import Any

import numpy as np

from ..core.labels import Labels
from ..glu.executors import LocalExecutor
from ..glu.passes import select_rows
from ..glu.rule import Rule
from ..glu.sources import held_parts
from ._base import Sampler


class GroupLevelUnderSampler(Sampler):
    """Undersample multilabel data one label set at a time, so that no combination of labels is lost.

    `X` is texts, or a sparse or dense matrix whose rows are compared by cosine. `y` is a 0/1 matrix, a data frame,
    or lists of label names. The same texts are kept whatever the order of rows and labels or the number of threads.

    Parameters
    ----------
    ratio_baseline : float
        A level (the rows with the same number of labels) is cut only if it has more rows per label set than this.
    min_member : int
        The lowest cap.
    headroom : float
        A level's cap is the size of its smallest label set, times 1 + `headroom`.
    keep : float, int or None
        A fraction of the rows, or a row count, to keep exactly. It replaces the three settings above with the budget
        rule, which shares the rows among label sets in favour of rare labels.
    select : {"auto", "nearmiss2", "mean", "herding", "random"}
        Which rows of a label set stay. "auto" is "nearmiss2" under the paper's rule and "herding" with `keep`.
        With `keep` on few texts, "auto" goes on to choose by reducible loss, which takes up to a second.
    random_state : int, RandomState or None
    n_jobs : int
        Threads; -1 is all cores.

    Attributes
    ----------
    sample_indices_ : ndarray
        Ascending positions of the kept rows.
    report_ : Report
        Rows and label sets per level, before and after.

    References
    ----------
    Sebastian, Purnomo and Sembiring (2025). Improving Multilabel Classification Model Performance in Imbalanced
    Datasets with Group-Level Undersampling. https://doi.org/10.48084/etasr.10680

    Examples
    --------
    >>> texts = ["dog barks", "cat meows", "cow moos", "dog howls", "dog eats meat"]
    >>> y = [["sound"], ["sound"], ["sound"], ["sound"], ["eat"]]
    >>> GroupLevelUnderSampler(ratio_baseline=2, min_member=2).fit_resample(texts, y)
    (['dog barks', 'dog howls', 'dog eats meat'], [['sound'], ['sound'], ['eat']])
    """

    def __init__(
        self,
        *,
        ratio_baseline: float = 10,
        min_member: int = 10,
        headroom: float = 0.2,
        keep: float | None = None,
        select: str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.ratio_baseline = ratio_baseline
        self.min_member = min_member
        self.headroom = headroom
        self.keep = keep
        self.select = select
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _select(self, X: Any, labels: Labels) -> np.ndarray:
        names = ("ratio_baseline", "min_member", "headroom") if self.keep is None else ("keep",)
        rule = Rule(select=self.select, seed=self._seed(), **{name: getattr(self, name) for name in names})
        positions, _, self.report_ = select_rows(held_parts(X, labels, self.n_jobs), rule, LocalExecutor(self.n_jobs))
        return positions
