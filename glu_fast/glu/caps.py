"""The paper's rule: cap each crowded level a little above its smallest label set."""

import numpy as np

from ..core.arrays import sum_by
from .rule import Rule


def level_caps(levels: np.ndarray, sizes: np.ndarray, rule: Rule) -> np.ndarray:
    """The cap of each level from 0 up, given each label set's level and size; 0 for a level that is kept whole."""
    n_sets = np.bincount(levels)
    smallest = np.full(len(n_sets), sizes.max())
    np.minimum.at(smallest, levels, sizes)
    caps = np.maximum(np.rint(smallest * (1 + rule.headroom)), rule.min_member)
    crowded = sum_by(levels, sizes, len(n_sets)) / np.maximum(n_sets, 1) > rule.ratio_baseline
    return np.where(crowded, np.minimum(caps, 2.0**62), 0).astype(np.int64)


def capped_sizes(levels: np.ndarray, sizes: np.ndarray, caps: np.ndarray) -> np.ndarray:
    """How many rows each label set keeps under the `caps` of the levels."""
    return np.where(caps[levels] > 0, np.minimum(sizes, caps[levels]), sizes)
