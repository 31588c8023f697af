"""NearMiss undersampling for one class a row."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from glu_serving.errors import GluError

from ..core.arrays import offsets
from ..core.checks import check_number
from ..core.tensors import without_tensor
from ..search.euclidean import Space, lowest, neighbour_count
from ._containers import take_rows
from ._sampling_strategy import class_quotas
from ._tags import Tags, row_sampler_tags

_MULTILABEL = "Multilabel and multioutput targets are not supported. Use GroupLevelUnderSampler for those."


class NearMiss(OneToOneFeatureMixin, BaseEstimator):
    """Keep the rows of each class that lie close to the smallest class; a drop-in for imbalanced-learn's `NearMiss`.

    It keeps the same rows in the same order, up to ties, and never holds a matrix of rows x smallest class.

    Parameters
    ----------
    sampling_strategy
        The classes to cut down to the smallest one's size: "auto" or "not minority", "majority", "not majority" or
        "all". Or, for two classes, the wanted ratio of the smaller to the larger. Or a dict of row counts by class, or
        a function of `y` that returns one.
    version
        1 keeps the rows with the lowest mean distance to their nearest rows of the smallest class, and 2 those with
        the lowest to their farthest. 3 takes the `n_neighbors_ver3` nearest rows to each row of the smallest class,
        and of those keeps the ones with the highest mean distance to their nearest.
    n_neighbors, n_neighbors_ver3
        A number of neighbours, by Euclidean distance. A `NearestNeighbors` estimator brings its own metric and speed.
    n_jobs
        Threads; -1 is every core.

    Attributes
    ----------
    sample_indices_
        Positions of the kept rows: class by class, and the best first within a class that was resampled.
    sampling_strategy_
        The rows wanted of each resampled class.

    References
    ----------
    I. Mani and I. Zhang, "kNN approach to unbalanced data distributions", 2003.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [9]], ["rare", "rare", "common", "common", "common"]
    >>> NearMiss(version=2).fit_resample(X, y)
    ([[2], [3], [0], [1]], ['common', 'common', 'rare', 'rare'])
    """

    def __init__(
        self,
        *,
        sampling_strategy: Any = "auto",
        version: int = 1,
        n_neighbors: Any = 3,
        n_neighbors_ver3: Any = 3,
        n_jobs: int | None = -1,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.version = version
        self.n_neighbors = n_neighbors
        self.n_neighbors_ver3 = n_neighbors_ver3
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Choose rows, and store their positions in `sample_indices_`."""
        self._check_settings()
        X, y = self._read(X, y)
        names, first_rows, class_of_row, sizes = np.unique(
            y, return_index=True, return_inverse=True, return_counts=True
        )
        if len(names) < 2:
            raise GluError("NearMiss needs at least two classes in y; got one class.")
        counts = dict(zip(names.tolist(), sizes.tolist(), strict=True))
        self.sampling_strategy_ = quotas = class_quotas(self.sampling_strategy, y, counts)
        classes = np.split(np.argsort(class_of_row, kind="stable"), offsets(sizes)[1:-1])
        smallest = classes[np.lexsort((first_rows, sizes))[0]]  # of equals, the one that comes first in y
        if self.version != 2:
            _check_enough("n_neighbors", self.n_neighbors, smallest)

        space = Space(X, self.n_jobs)
        find = space.finder(smallest, self.n_neighbors, farthest=self.version == 2)
        kept = []
        for name, rows in zip(counts, classes, strict=True):
            if name in quotas and self.version == 3:
                _check_enough("n_neighbors_ver3", self.n_neighbors_ver3, rows)
                rows = np.unique(np.asarray(space.finder(rows, self.n_neighbors_ver3)(smallest, np.inf).winners))
                if len(rows) < quotas[name]:
                    short = f"NearMiss-3 found {len(rows)} of the {quotas[name]} rows wanted of the class {name!r}"
                    warnings.warn(f"{short}; raise n_neighbors_ver3 for more.", stacklevel=2)
                rows = rows[np.argsort(-find(rows, np.inf).scores, kind="stable")[: quotas[name]]]
            elif name in quotas:
                rows = lowest(find, rows, quotas[name], bounds=self.version == 2)
            kept.append(rows)
        self.sample_indices_ = np.concatenate(kept)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Return the chosen rows of `X` and `y`, in the containers they came in."""
        rows = self.fit(X, y).sample_indices_
        return take_rows(X, rows), take_rows(y, rows)

    def __sklearn_tags__(self) -> Tags:
        return row_sampler_tags()

    def _check_settings(self) -> None:
        if not isinstance(self.version, Integral) or self.version not in (1, 2, 3):
            raise GluError(f"version must be 1, 2 or 3; got {self.version!r}.")
        for name in ("n_neighbors", "n_neighbors_ver3"):
            value = getattr(self, name)
            check_number(name, value.n_neighbors if hasattr(value, "kneighbors") else value, 1)

    def _read(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        """A finite numeric matrix, and one class a row. A one-hot `y` stands for its column numbers."""
        if y is None:
            raise GluError("NearMiss requires y to be passed, but the target y is None.")
        try:
            X, y = without_tensor(X), without_tensor(y)
            classes = y.toarray() if sparse.issparse(y) else np.asarray(y)
            check_classification_targets(classes)
            if classes.ndim == 2 and classes.shape[1] > 1:
                if not np.isin(classes, (0, 1)).all() or (classes.sum(axis=1) > 1).any():
                    raise ValueError(_MULTILABEL)
                classes = classes.argmax(axis=1)
            return validate_data(self, X, classes.ravel(), accept_sparse="csr")
        except ValueError as error:
            cause = str(error).splitlines()[0].rstrip(":")[:200]
            raise GluError(f"NearMiss takes a numeric matrix X and one class a row in y. {cause}") from None


def _check_enough(setting: str, neighbours: Any, rows: np.ndarray) -> None:
    if (k := neighbour_count(neighbours)) > len(rows):
        raise GluError(f"{setting} is {k}, but a class has only {len(rows)} rows; lower it.")
