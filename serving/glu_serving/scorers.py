"""From texts to logits: the part of a classifier that depends on its kind of model."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from .bundle import Bundle
from .engines import Scoring, open_engine
from .windows import Text, Windower, Windows


class Pending(Protocol):
    """Logits that may still be being computed."""

    def finish(self) -> np.ndarray:
        """Do what is left, and return float32 logits, texts x labels."""

    def abandon(self) -> None:
        """Stop soon, because no one will ask for the result."""


class Scorer(Protocol):
    """Computes a bundle's logits. It is thread-safe, and a text's logits do not depend on the other texts."""

    device: str
    threads: int
    batch_characters: int  # about how much text one call needs in order to run at full speed

    def start(self, texts: list[Text]) -> Pending:
        """Begin on these texts, which have been checked."""


class WindowScorer:
    """For a model that reads a limited number of tokens at once, and so a long text in several windows."""

    def __init__(self, bundle: Bundle, device: str, threads: int | None) -> None:
        self._windower = Windower(bundle.tokenizer, bundle.manifest)
        self._engine = open_engine(bundle, device, threads)
        self.device, self.threads = self._engine.device, self._engine.threads
        self.batch_characters = 4 * self._engine.batch_tokens

    def start(self, texts: list[Text]) -> Pending:
        windows = self._windower(texts)
        return Pooled(self._engine.start(windows), windows)


class Pooled(NamedTuple):
    """The logits of windows, which become those of their texts."""

    scoring: Scoring
    windows: Windows

    def finish(self) -> np.ndarray:
        return self.windows.pool(self.scoring.finish())

    def abandon(self) -> None:
        self.scoring.abandon()


def open_scorer(bundle: Bundle, device: str, threads: int | None) -> Scorer:
    """The scorer for this bundle's kind of model."""
    if bundle.kind == "compact":
        from .compact import CompactScorer

        return CompactScorer(bundle, device, threads)
    return WindowScorer(bundle, device, threads)
