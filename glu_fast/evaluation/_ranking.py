"""Where each label's positives rank among its scores. Thresholds, curves and average precision all start from this."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.arrays import offsets
from ._scores import CELLS_AT_ONCE, Scored

_CACHE_LINE = 16  # float32 columns
_TILE_ROWS = 4096  # a tile of this many rows stays in the cache while it is transposed


class Ranking(NamedTuple):
    """One label's scores, and what happens when the threshold is put at each of its positives, lowest first."""

    scores: np.ndarray  # of all annotated rows, ascending
    fired: np.ndarray  # how many rows score at least as high as that positive
    hits: np.ndarray  # how many of those are positives

    @property
    def positives(self) -> int:
        """How many rows have the label."""
        return len(self.hits)

    def counts_at(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many rows each threshold fires on, and how many of those are positives."""
        fired = len(self.scores) - self.scores.searchsorted(_rounded_up(thresholds, self.scores.dtype))
        return fired, self.fired[::-1].searchsorted(fired, "right")

    def f1(self, fired: np.ndarray, hits: np.ndarray) -> np.ndarray:
        """The F1 that goes with such counts."""
        return 2 * hits / np.maximum(fired + self.positives, 1)


def _rounded_up(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`values` in the scores' type, with the same effect. A search for float64 would convert all float32 scores."""
    rounded = values.astype(dtype)
    return np.where(rounded < values, np.nextafter(rounded, 2), rounded)


def rankings(scored: Scored) -> Iterator[Ranking]:
    """Each label's ranking. Precision and F1 peak only at positives, so no other row needs to be located."""
    truth, scores, annotated = scored
    by_label = np.argsort(truth.indices.astype(np.min_scalar_type(len(truth.names))), kind="stable")
    positive_rows, bounds = truth.rows[by_label], offsets(truth.counts).tolist()
    block_width = max(_CACHE_LINE, CELLS_AT_ONCE // 4 // len(truth))
    for first in range(0, len(truth.names), block_width):
        for label, column in enumerate(_transposed(scores[:, first : first + block_width]), first):
            own = column[positive_rows[bounds[label] : bounds[label + 1]]]
            known = column if annotated is None else column[annotated[:, label]]
            own.sort()
            known.sort()
            yield Ranking(known, len(known) - known.searchsorted(own), len(own) - own.searchsorted(own))


def _transposed(block: np.ndarray) -> np.ndarray:
    columns = np.empty(block.shape[::-1], block.dtype)
    for start in range(0, len(block), _TILE_ROWS):
        columns[:, start : start + _TILE_ROWS] = block[start : start + _TILE_ROWS].T
    return columns
