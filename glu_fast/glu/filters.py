"""The GLU paper's two filters, which drop rows before any method sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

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

    def apply(self, texts: pa.Array | None, labels: Labels, filtered: Filtered) -> np.ndarray:
        """Which rows pass. Each other row is added to `filtered`, under the first filter that it fails."""
        passed = np.ones(len(labels), bool)
        for name in self.names:
            fails = count_words(*buffers(texts)) < self.min_words if name == "min_words" else labels.levels == 0
            filtered.rows[name] += int((passed & fails).sum())
            passed &= ~fails
        if not passed.all():
            counts = labels.take(np.flatnonzero(~passed)).counts
            filtered.labels.update(labels.names[label] for label in np.flatnonzero(counts))
        return passed


@dataclass
class Filtered:
    """The rows that each filter dropped, and the labels that those rows had."""

    rows: dict[str, int] = field(default_factory=dict)
    labels: set[str] = field(default_factory=set)

    @classmethod
    def none(cls, filters: Filters) -> Filtered:
        return cls(dict.fromkeys(filters.names, 0))

    @classmethod
    def add_up(cls, parts: Sequence[Filtered]) -> Filtered:
        rows = {name: sum(part.rows[name] for part in parts) for name in parts[0].rows}
        return cls(rows, {label for part in parts for label in part.labels})
