"""What the samplers share whose result is more than a choice of rows: MLSMOTE, MLSOL and REMEDIAL."""

from abc import abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from ..core.labels import Labels
from ..glu.report import Report
from ._base import MultilabelEstimator
from ._containers import take_rows, with_matrix
from ._label_cells import write_labels


class Rewritten(NamedTuple):
    """Every row of the input, in its order, and then the added rows."""

    added_from: np.ndarray  # for each added row, the input row that it was made from
    labels: Labels
    features: Any = None  # None if each row has the text or features of the row that it was made from


class RewritingSampler(MultilabelEstimator):
    """A sampler that adds rows with features or labels of their own. It has no `sample_indices_`."""

    source_indices_: np.ndarray

    @abstractmethod
    def _rewrite(self, X: Any, labels: Labels) -> Rewritten:
        """The whole result."""

    def fit(self, X: Any, y: Any) -> Self:
        """Store the input row behind each row of the result in `source_indices_`, and an account in `report_`."""
        self._fit(X, self._read_labels(X, y))
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Return all rows of `X` and `y` and then the added ones, in the containers they came in."""
        labels = self._read_labels(X, y)
        result = self._fit(X, labels)
        new_X = take_rows(X, self.source_indices_)
        if result.features is not None:
            new_X = with_matrix(new_X, result.features, fractions=True)
        return new_X, write_labels(y, labels, result.labels, self.source_indices_)

    def _fit(self, X: Any, labels: Labels) -> Rewritten:
        result = self._rewrite(X, labels)
        self.source_indices_ = np.concatenate([np.arange(len(labels)), result.added_from])
        sets, set_of_row = Labels.concat([labels, result.labels]).label_sets()
        before, after = (np.bincount(rows, minlength=len(sets)) for rows in np.split(set_of_row, [len(labels)]))
        self.report_ = Report(sets, before, after, copies=len(result.added_from))
        return result
