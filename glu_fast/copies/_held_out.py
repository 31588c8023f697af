"""Keeping the texts of validation and test rows out of training."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ..core.arrow import from_strings
from ..core.identity import identities, whole_texts
from ..tables import Dataset

Clean = Callable[[Iterable[str]], list[str]]


class HeldOut:
    """The rows of `parts`, which no model may train on. `clean` is what the model does to a text before reading it."""

    def __init__(self, parts: Sequence[Dataset], *, near_copies: float = 0.8, clean: Clean | None = None) -> None:
        self._clean = clean
        self._keys = np.concatenate([self._keys_of(part) for part in parts])

    def copies(self, rows: Dataset) -> np.ndarray:
        """Which of `rows` copy a held-out row. A large data set may come a batch at a time."""
        return np.isin(self._keys_of(rows), self._keys)

    def to_remove(self, train: Dataset) -> np.ndarray:
        """Which rows to take out of a whole training part."""
        return with_synthetic_copies(self.copies(train), train.sources, train.synthetic)

    def _keys_of(self, rows: Dataset) -> np.ndarray:
        columns = [texts for texts in (rows.texts, rows.pair_texts) if texts is not None]
        if self._clean:
            columns = [from_strings(self._clean(texts.to_pylist())) for texts in columns]
        return identities(whole_texts(*columns)) + identities(whole_texts(*columns[::-1]))


def with_synthetic_copies(chosen: np.ndarray, sources: np.ndarray, synthetic: np.ndarray) -> np.ndarray:
    """The mask `chosen`, and also the synthetic rows that were made from a chosen row."""
    originals = sources[chosen & ~synthetic & (sources != 0)]
    return chosen | synthetic & np.isin(sources, originals)
