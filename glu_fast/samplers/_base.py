"""What every multilabel sampler shares."""

from abc import ABC, abstractmethod
from contextlib import nullcontext
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from glu_serving.errors import GluError

from .._support.threads import thread_count
from ..core.checks import check_keep, check_number
from ..core.labels import Labels, as_labels
from ..glu.budget import count_budget
from ..glu.report import Report
from ..search.blas import one_blas_thread
from ._containers import count_rows, take_rows
from ._settings import check_one_rule


class MultilabelEstimator(BaseEstimator, ABC):
    """A scikit-learn estimator with `fit_resample`, which is all that imbalanced-learn's `Pipeline` asks for."""

    random_state: Any
    report_: Report

    def _read_labels(self, X: Any, y: Any) -> Labels:
        labels = as_labels(y)
        if count_rows(X) != len(labels):
            raise GluError(f"X has {count_rows(X):,} rows but y has {len(labels):,}.")
        if not len(labels):
            raise GluError("There are no rows to resample.")
        return labels

    def _seed(self) -> int:
        """`random_state` as a whole number; None or a `RandomState` draws a new one."""
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            return int(check_random_state(self.random_state).randint(2**31))
        check_number("random_state", self.random_state, 0)
        return int(self.random_state)

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(self._seed())


class Sampler(MultilabelEstimator):
    """A sampler that chooses rows of its input and leaves them as they are."""

    sample_indices_: np.ndarray

    @abstractmethod
    def _select(self, X: Any, labels: Labels) -> np.ndarray:
        """Ascending positions of the rows to keep; a position repeats for each copy. It may set `report_`."""

    def fit(self, X: Any, y: Any) -> Self:
        """Choose rows, and store their ascending positions in `sample_indices_` and an account in `report_`."""
        settings = vars(self)  # `get_params` would take a fifth of the time of a small fit
        check_one_rule(settings)
        labels = self._read_labels(X, y)
        self.__dict__.pop("report_", None)
        one_thread = "n_jobs" in settings and thread_count(settings["n_jobs"]) == 1
        with one_blas_thread() if one_thread else nullcontext():
            self.sample_indices_ = self._select(X, labels)
        if not hasattr(self, "report_"):
            self.report_ = Report.of_rows(labels, self.sample_indices_)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Return the chosen rows of `X` and `y`, in input order and in the containers they came in."""
        rows = self.fit(X, y).sample_indices_
        return take_rows(X, rows), take_rows(y, rows)


class SizedSampler(Sampler):
    """A sampler whose settings are the size of its result, as a fraction or a row count, and a seed."""

    def __init__(self, *, keep: float | None = None, random_state: Any = 0) -> None:
        self.keep = keep
        self.random_state = random_state

    def _budget(self, n_rows: int) -> int | None:
        """How many of `n_rows` an undersampler is to keep, if `keep` says."""
        check_keep(self.keep)
        return None if self.keep is None else count_budget(self.keep, n_rows)
