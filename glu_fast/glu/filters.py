"""The GLU paper's two filters, which drop rows before any method sees them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from .._kernels.words import count_words
from ..core.labels import Labels
from ..core.texts import buffers


@dataclass(frozen=True)
class Filters:
    """Drop rows with fewer than `min_words` words (runs between white space), and rows with no label."""

    min_words: int = 0
    drop_unlabelled: bool = False

    @property
    def names(self) -> list[str]:
        """The filters that are on."""
        return [name for name, value in vars(self).items() if value]

    @property
    def needs_texts(self) -> bool:
        """Whether `apply` reads the texts."""
        return self.min_words > 0

    def apply(self, texts: pa.Array | None, labels: Labels, dropped: dict[str, int]) -> np.ndarray:
        """Which rows pass. Each other row is added to `dropped` under the first filter that it fails."""
        passed = np.ones(len(labels), bool)
        for name in self.names:
            fails = count_words(*buffers(texts)) < self.min_words if name == "min_words" else labels.levels == 0
            dropped[name] += int((passed & fails).sum())
            passed &= ~fails
        return passed
