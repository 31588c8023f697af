"""Groups of rows that must stay on one side of a split."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from .._kernels.stratify import link
from ..core.identity import identities, whole_texts
from ..core.labels import Labels
from ..core.near_copies import NEAR_COPIES, check_near_copies
from ..tables import Dataset


@dataclass(frozen=True, eq=False)
class CopyGroups:
    """Which rows are copies of one another."""

    leaders: np.ndarray  # for each row, the first row of its group
    large_groups: list[int]  # the rows of each unusually large group, largest first
    template_rows: int  # rows in chains of near copies that had to be divided

    @property
    def copies(self) -> int:
        """How many rows are not the first of their group."""
        return int(np.count_nonzero(self.leaders != np.arange(len(self.leaders), dtype=np.int32)))


class CopyFinder:
    """Finds the copies among texts that come a batch at a time."""

    def __init__(self, near_copies: float = NEAR_COPIES) -> None:
        check_near_copies(near_copies)
        self._sketches = bytearray()

    def sketch(self, texts: pa.LargeStringArray, pair_texts: pa.LargeStringArray | None = None) -> np.ndarray:
        """What `add` needs of a batch. Many threads may call this at once."""
        return identities(whole_texts(texts, pair_texts))

    def add(self, sketches: np.ndarray) -> None:
        """Take the next batch."""
        self._sketches += sketches.tobytes()

    def groups(self, labels: Labels | None = None, *, largest_part: float = 0.8) -> CopyGroups:
        """The groups of all rows that were added."""
        keys = np.frombuffer(self._sketches, np.uint64)
        return CopyGroups(link_groups(len(keys), [keys]), [], 0)


def copy_groups(data: Dataset, *, near_copies: float = NEAR_COPIES, largest_part: float = 0.8) -> np.ndarray:
    """For each row, the first row of its group: a row with its copies and the rows that were made from it."""
    return link_groups(len(data), [identities(data.whole_texts), data.sources])


def link_groups(n_rows: int, keys: Sequence[np.ndarray]) -> np.ndarray:
    """For each row, the first row of its group. Rows that share a non-zero key in any of `keys` are one group."""
    leaders = np.arange(n_rows, dtype=np.int32)
    for key in keys:
        link(leaders, np.argsort(key), key)
    return leaders
