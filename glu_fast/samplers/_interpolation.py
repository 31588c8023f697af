"""Make up rows between two real ones, as MLSMOTE and MLSOL do."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms


class Interpolated(NamedTuple):
    """A matrix with made-up rows added at its end."""

    features: Any
    progress: np.ndarray  # for each made-up row: its distance from its seed, over its distances from both parents


def interpolate(matrix: Any, seeds: np.ndarray, partners: np.ndarray, generator: np.random.Generator) -> Interpolated:
    """Add a row for each of `seeds`, with each feature at its own random point on the way to the partner's."""
    starts = matrix[seeds]
    gaps = matrix[partners] - starts
    # Only features that differ draw a number, so a sparse matrix and its dense form give the same rows.
    if sparse.issparse(matrix):
        gaps.sum_duplicates()
        steps = gaps.copy()
        steps.data *= generator.random(gaps.nnz)
        features = sparse.vstack([matrix, starts + steps], format="csr")
    else:
        steps = gaps.copy()
        steps[gaps != 0] *= generator.random(np.count_nonzero(gaps))
        features = np.concatenate([matrix, starts + steps])
    if not len(seeds):
        return Interpolated(features, np.empty(0))
    from_seed = row_norms(steps)
    from_both = from_seed + row_norms(gaps - steps)
    return Interpolated(features, np.divide(from_seed, from_both, out=np.full(len(seeds), 0.5), where=from_both > 0))
