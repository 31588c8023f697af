"""The classifier that applications embed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple, overload

import numpy as np

from .bundle import Bundle
from .decisions import probabilities, ranked
from .errors import GluError, require
from .manifest import Manifest

require("serve", "onnxruntime", "tokenizers")

from .engines import Job, open_engine  # noqa: E402
from .windows import Text, Windower, Windows, check_texts  # noqa: E402

Prediction = dict[str, float]
Thresholds = float | Mapping[str, float] | Sequence[float] | np.ndarray

# Texts are read a chunk at a time: enough to find batches of equal length, and a bound on memory.
_CHUNK_TEXTS = 8192
_CHUNK_CHARACTERS = 2**20


class _Chunk(NamedTuple):
    job: Job
    windows: Windows  # of the distinct texts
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
        self.manifest = bundle.manifest if thresholds is None else _with_thresholds(bundle.manifest, thresholds)
        self.precision = bundle.precision
        self.labels = self.manifest.labels
        self.thresholds = np.array(self.manifest.thresholds)
        self._windower = Windower(bundle.tokenizer, self.manifest)
        self._engine = open_engine(bundle, device, threads)
        self.device = self._engine.device
        self.threads = self._engine.threads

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
        return next(predictions) if self._is_one(texts) else list(predictions)

    def stream(self, texts: Iterable[Text], *, thresholds: Thresholds | None = None) -> Iterator[Prediction]:
        """Yield what `predict` gives for each text, in order, reading a few thousand ahead."""
        limits = self.thresholds if thresholds is None else _with_thresholds(self.manifest, thresholds).thresholds
        for scores in self._scores(texts):
            rows, columns = ranked(scores, limits, self.manifest.task)
            predictions: list[Prediction] = [{} for _ in range(len(scores))]
            for row, column, score in zip(rows.tolist(), columns.tolist(), scores[rows, columns].tolist(), strict=True):
                predictions[row][self.labels[column]] = score
            yield from predictions

    def predict_proba(self, texts: Text | Iterable[Text]) -> np.ndarray:
        """Every label's score: float32, texts x labels, with columns in the order of `labels`."""
        return np.concatenate([np.empty((0, len(self.labels)), np.float32), *self._scores(texts)])

    def _is_one(self, texts: Any) -> bool:
        if self.manifest.pair and isinstance(texts, tuple) and texts:
            return isinstance(texts[0], str)
        return isinstance(texts, str)

    def _scores(self, texts: Any) -> Iterator[np.ndarray]:
        """The scores of each chunk. The next chunk is tokenised while this one is computed."""
        running: list[_Chunk] = []
        try:
            for chunk in _chunks([texts] if self._is_one(texts) else texts, self.manifest.pair):
                running.append(self._start(chunk))
                if len(running) > 1:
                    yield self._finish(running[0])
                    del running[0]
            yield from map(self._finish, running)
        finally:  # so that Ctrl-C, an error or a reader who leaves ends the work at once
            for started in running:
                started.job.abandon()

    def _start(self, texts: list[Text]) -> _Chunk:
        distinct: dict[Text, int] = {}
        positions = [distinct.setdefault(text, len(distinct)) for text in texts]
        windows = self._windower(list(distinct))
        return _Chunk(self._engine.start(windows), windows, positions)

    def _finish(self, chunk: _Chunk) -> np.ndarray:
        logits = chunk.job.finish()
        if not np.isfinite(logits).all():
            raise GluError(f"The model's output is not a finite number in {self.precision} on {self.device}.")
        return probabilities(chunk.windows.pool(logits), self.manifest.task)[chunk.positions]


def _chunks(texts: Any, pair: bool) -> Iterator[list[Text]]:
    if not isinstance(texts, list):
        if isinstance(texts, bytes | Mapping) or hasattr(texts, "column_names") or hasattr(texts, "columns"):
            raise GluError(f"Pass strings, such as one column of a table; got {type(texts).__name__}.")
        if not isinstance(texts, Iterable):
            raise GluError(f"Pass a string or several strings; got {type(texts).__name__}.")
        if hasattr(texts, "to_pylist"):
            texts = (text.as_py() for text in texts)
    chunk: list[Text] = []
    characters = 0
    for text in check_texts(texts, pair):
        chunk.append(text)
        characters += len(text[0]) + len(text[1]) if pair else len(text)
        if len(chunk) == _CHUNK_TEXTS or characters >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def _with_thresholds(manifest: Manifest, thresholds: Any) -> Manifest:
    if manifest.task == "single-label":
        raise GluError("A single-label model takes the label with the highest score, so thresholds do not apply.")
    if isinstance(thresholds, Mapping):
        if unknown := [name for name in thresholds if name not in manifest.labels]:
            raise GluError(f"There is a threshold for {unknown[0]!r}, which is not one of the model's labels.")
        thresholds = list((dict(zip(manifest.labels, manifest.thresholds, strict=True)) | dict(thresholds)).values())
    elif isinstance(thresholds, Real):
        thresholds = [thresholds] * len(manifest.labels)
    if not isinstance(thresholds, Iterable) or not all(isinstance(value, Real) for value in thresholds):
        raise GluError("Thresholds must be numbers between 0 and 1.")
    return replace(manifest, thresholds=tuple(thresholds))
