"""From texts to logits: the part of a classifier that depends on its kind of model."""

from typing import Protocol

from .bundle import Bundle
from .compact import CompactScorer
from .engines import open_engine
from .inputs import Text
from .pending import Pending, Pooled
from .windows import Windower


class Scorer(Protocol):
    """Computes a bundle's logits. It is thread-safe, and a text's logits do not depend on the other texts."""

    device: str
    threads: int
    batch_characters: int  # about how much text one call needs in order to run at full speed
    cheap: bool  # whether a short text takes less time than handing it to another thread would

    def start(self, texts: list[Text]) -> Pending:
        """Begin on these texts, which have been checked."""


class WindowScorer:
    """For a model that reads a limited number of tokens at once, and so a long text in several windows."""

    cheap = False

    def __init__(self, bundle: Bundle, device: str, threads: int | None) -> None:
        self._windower = Windower(bundle.tokenizer, bundle.manifest)
        self._engine = open_engine(bundle, device, threads)
        self.device, self.threads = self._engine.device, self._engine.threads
        self.batch_characters = 4 * self._engine.batch_tokens

    def start(self, texts: list[Text]) -> Pending:
        windows = self._windower(texts)
        return Pooled(self._engine.start(windows), windows)


def open_scorer(bundle: Bundle, device: str, threads: int | None) -> Scorer:
    """The scorer for this bundle's kind of model."""
    if bundle.kind == "compact":
        return CompactScorer(bundle, device, threads)
    return WindowScorer(bundle, device, threads)
