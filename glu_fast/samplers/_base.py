"""What every multilabel sampler shares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from glu_serving.errors import GluError

from ..labels import Labels, as_labels
from ._containers import count_rows, take_rows


class Sampler(BaseEstimator, ABC):
    """A scikit-learn estimator with `fit_resample`, which is all that imbalanced-learn's `Pipeline` asks for."""

    sample_indices_: np.ndarray

    @abstractmethod
    def _select(self, X: Any, labels: Labels) -> np.ndarray:
        """Ascending positions of the rows to keep; a position repeats for each copy."""

    def fit(self, X: Any, y: Any) -> Self:
        """Choose rows, and store their ascending positions in `sample_indices_`."""
        labels = as_labels(y)
        if count_rows(X) != len(labels):
            raise GluError(f"X has {count_rows(X):,} rows but y has {len(labels):,}.")
        if not len(labels):
            raise GluError("There are no rows to resample.")
        self.sample_indices_ = self._select(X, labels)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Return the chosen rows of `X` and `y`, in input order and in the containers they came in."""
        rows = self.fit(X, y).sample_indices_
        return take_rows(X, rows), take_rows(y, rows)
