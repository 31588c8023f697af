"""The classifier that applications embed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, overload

import numpy as np

from .bundle import Bundle
from .decisions import probabilities, ranked
from .errors import GluError, require
from .inputs import Text, chunks, is_one
from .thresholds import with_thresholds

require("serve", "onnxruntime", "tokenizers")

from .scorers import Pending, open_scorer  # noqa: E402

Prediction = dict[str, float]
Thresholds = float | Mapping[str, float] | Sequence[float] | np.ndarray


class _Chunk(NamedTuple):
    logits: Pending  # of the distinct texts
    positions: list[int]  # of each text among those


class Classifier:
    """Labels texts with a bundle. It is thread-safe, and a text's answer does not depend on the texts around it.

    ```python
    model = Classifier.load("bundle")
    model.predict("The room was spotless but the wifi kept dropping")  # {"wifi": 0.97, "cleanliness": 0.91}
    ```

    For a model of text pairs, a text is a 2-tuple.
    """

    def __init__(
        self, bundle: Bundle, *, device: str = "auto", thresholds: Thresholds | None = None, threads: int | None = None
    ) -> None:
        self.manifest = bundle.manifest if thresholds is None else with_thresholds(bundle.manifest, thresholds)
        self.precision = bundle.precision
        self.labels = self.manifest.labels
        self.thresholds = np.array(self.manifest.thresholds)
        self.kind = bundle.kind
        self._scorer = open_scorer(bundle, device, threads)
        self.device = self._scorer.device
        self.threads = self._scorer.threads

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        device: str = "auto",
        thresholds: Thresholds | None = None,
        threads: int | None = None,
    ) -> Classifier:
        """Load the bundle in the folder `path`.

        Args:
            device: "cpu", "cuda" (an error if it does not work), or "auto" for CUDA where it works.
            thresholds: In place of the bundle's: one for all labels, one for each, or a mapping for some by name.
            threads: How many CPU cores to use; all by default.
        """
        return cls(Bundle.read(path), device=device, thresholds=thresholds, threads=threads)

    def __repr__(self) -> str:
        return f"<Classifier: {len(self.labels)} labels, {self.manifest.task}, {self.precision} on {self.device}>"

    @overload
    def predict(self, texts: Text, *, thresholds: Thresholds | None = None) -> Prediction: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, texts: Iterable[Text], *, thresholds: Thresholds | None = None) -> list[Prediction]: ...
    def predict(self, texts: Any, *, thresholds: Thresholds | None = None) -> Any:
        """The labels at or above their thresholds with their scores, best first: a dict, or a list for many texts."""
        predictions = self.stream(texts, thresholds=thresholds)
        return next(predictions) if is_one(texts, self.manifest.pair) else list(predictions)

    def stream(self, texts: Iterable[Text], *, thresholds: Thresholds | None = None) -> Iterator[Prediction]:
        """Yield what `predict` gives for each text, in order, reading a few thousand ahead."""
        limits = self.thresholds if thresholds is None else with_thresholds(self.manifest, thresholds).thresholds
        for scores in self._scores(texts):
            rows, columns = ranked(scores, limits, self.manifest.task, self.manifest.aspects)
            predictions: list[Prediction] = [{} for _ in range(len(scores))]
            for row, column, score in zip(rows.tolist(), columns.tolist(), scores[rows, columns].tolist(), strict=True):
                predictions[row][self.labels[column]] = score
            yield from predictions

    def predict_proba(self, texts: Text | Iterable[Text]) -> np.ndarray:
        """Every label's score: float32, texts x labels, with columns in the order of `labels`."""
        return np.concatenate([np.empty((0, len(self.labels)), np.float32), *self._scores(texts)])

    def _scores(self, texts: Any) -> Iterator[np.ndarray]:
        """The scores of each chunk. The next chunk is tokenised while this one is computed."""
        running: list[_Chunk] = []
        try:
            for chunk in chunks(texts, self.manifest.pair, len(self.labels)):
                running.append(self._start(chunk))
                if len(running) > 1:
                    yield self._finish(running[0])
                    del running[0]
            yield from map(self._finish, running)
        finally:  # so that Ctrl-C, an error or a reader who leaves ends the work at once
            for started in running:
                started.logits.abandon()

    def _start(self, texts: list[Text]) -> _Chunk:
        distinct: dict[Text, int] = {}
        positions = [distinct.setdefault(text, len(distinct)) for text in texts]
        return _Chunk(self._scorer.start(list(distinct)), positions)

    def _finish(self, chunk: _Chunk) -> np.ndarray:
        logits = chunk.logits.finish()
        if not np.isfinite(logits).all():
            raise GluError(f"The model's output is not a finite number in {self.precision} on {self.device}.")
        return probabilities(logits, self.manifest.task)[chunk.positions]
