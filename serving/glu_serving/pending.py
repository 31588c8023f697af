"""Logits that may still be being computed, which is what a scorer returns."""

from typing import NamedTuple, Protocol

import numpy as np

from .engines import Scoring
from .windows import Windows


class Pending(Protocol):
    """What a caller can do with them."""

    def finish(self) -> np.ndarray:
        """Do what is left, and return float32 logits, texts x labels."""

    def abandon(self) -> None:
        """Stop soon, because no one will ask for the result."""


class Pooled(NamedTuple):
    """The logits of windows, which become those of their texts."""

    scoring: Scoring
    windows: Windows

    def finish(self) -> np.ndarray:
        return self.windows.pool(self.scoring.finish())

    def abandon(self) -> None:
        self.scoring.abandon()


class Computed(NamedTuple):
    """Logits that are ready."""

    logits: np.ndarray

    def finish(self) -> np.ndarray:
        return self.logits

    def abandon(self) -> None:
        pass
