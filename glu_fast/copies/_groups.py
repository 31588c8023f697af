"""Groups of rows that must stay on one side of a split."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._kernels.stratify import link
from ..core.identity import identities
from ..tables import Dataset


def copy_groups(data: Dataset) -> np.ndarray:
    """For each row, the first row of its group: a row with its copies and the rows that were made from it."""
    return link_groups(len(data), [identities(data.whole_texts), data.sources])


def link_groups(n_rows: int, keys: Sequence[np.ndarray]) -> np.ndarray:
    """For each row, the first row of its group. Rows that share a non-zero key in any of `keys` are one group."""
    leaders = np.arange(n_rows, dtype=np.int32)
    for key in keys:
        link(leaders, np.argsort(key), key)
    return leaders
