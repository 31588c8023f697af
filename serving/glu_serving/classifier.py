"""The classifier that applications embed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from .bundle import Bundle
from .decisions import decide, probabilities, ranked
from .errors import GluError, require
from .inputs import Text, check_texts, chunks, is_one
from .thresholds import with_thresholds

require("serve", "onnxruntime", "tokenizers")

from .scorers import Pending, open_scorer  # noqa: E402

if TYPE_CHECKING:
    from .explanation import Word

Prediction = dict[str, float]
Thresholds = float | Mapping[str, float] | Sequence[float] | np.ndarray


class PendingScores(NamedTuple):
    """Scores that may still be being computed."""

    model: Classifier
    logits: Pending  # of the distinct texts
    positions: list[int] | None  # of each text among those; None if no text repeats

    def finish(self) -> np.ndarray:
        """Do what is left, and return the scores: float32, texts x labels."""
        model, logits = self.model, self.logits.finish()
        if np.count_nonzero(np.isfinite(logits)) < logits.size:
            raise GluError(f"The model's output is not a finite number in {model.precision} on {model.device}.")
        scores = probabilities(logits, model.manifest.task)
        return scores if self.positions is None else scores[self.positions]

    def abandon(self) -> None:
        """Stop soon, because no one wants the result. Any thread may call it."""
        self.logits.abandon()


class Classifier:
    """Labels texts with a bundle. It is thread-safe, and a text's answer does not depend on the texts around it.

    ```python
    model = Classifier.load("bundle")
    model.predict("The room was spotless but the wifi kept dropping")  # {"wifi": 0.97, "cleanliness": 0.91}
    ```

    For a model of text pairs, a text is a 2-tuple. A classifier pickles whole, so it can be sent to other processes.
    """

    def __init__(
        self, bundle: Bundle, *, device: str = "auto", thresholds: Thresholds | None = None, threads: int | None = None
    ) -> None:
        self.manifest = bundle.manifest if thresholds is None else with_thresholds(bundle.manifest, thresholds)
        self.precision = bundle.precision
        self.labels = self.manifest.labels
        self.thresholds = np.array(self.manifest.thresholds)
        self.kind = bundle.kind
        self.bundle = bundle
        self._asked_for = {"device": device, "threads": threads}
        self._scorer = open_scorer(bundle, device, threads)
        self.device = self._scorer.device
        self.threads = self._scorer.threads
        self.batch_characters = self._scorer.batch_characters  # about how much text makes one call run at full speed
        self.cheap = self._scorer.cheap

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
            device: "cpu", "cuda" or "cuda:1" (an error if it does not work), or "auto" for CUDA where it works.
            thresholds: In place of the bundle's: one for all labels, one for each, or a mapping for some by name.
            threads: How many CPU cores to use; by default all, within the container's CPU quota.
        """
        return cls(Bundle.read(path), device=device, thresholds=thresholds, threads=threads)

    def __getstate__(self) -> dict[str, Any]:
        """The device and the threads travel as they were asked for, so "auto" is settled again where it arrives."""
        thresholds = None if self.manifest.task == "single-label" else self.thresholds.tolist()
        return {"bundle": self.bundle, "thresholds": thresholds, **self._asked_for}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Classifier.__init__(self, **state)

    def __repr__(self) -> str:
        return f"<Classifier: {len(self.labels)} labels, {self.manifest.task}, {self.precision} on {self.device}>"

    @overload
    def predict(self, texts: Text, *, thresholds: Thresholds | None = None) -> Prediction: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, texts: Iterable[Text], *, thresholds: Thresholds | None = None) -> list[Prediction]: ...
    def predict(self, texts: Any, *, thresholds: Thresholds | None = None) -> Any:
        """The labels at or above their thresholds with their scores, best first: a dict, or a list for many texts."""
        limits = self._limits(thresholds)
        if is_one(texts, self.manifest.pair):
            return self._prediction(self._scores_of_one(texts), limits)
        return list(chain.from_iterable(self._predictions(scores, limits) for scores in self._scores(texts)))

    def stream(self, texts: Iterable[Text], *, thresholds: Thresholds | None = None) -> Iterator[Prediction]:
        """Yield what `predict` gives for each text, in order, reading a few thousand ahead."""
        limits = self._limits(thresholds)
        for scores in self._scores(texts):
            yield from self._predictions(scores, limits)

    def predict_proba(self, texts: Text | Iterable[Text]) -> np.ndarray:
        """Every label's score: float32, texts x labels, with columns in the order of `labels`."""
        if is_one(texts, self.manifest.pair):
            return self._scores_of_one(texts)
        if not isinstance(texts, list):
            return np.concatenate([np.empty((0, len(self.labels)), np.float32), *self._scores(texts)])
        whole, done = np.empty((len(texts), len(self.labels)), np.float32), 0  # so that no score is held twice
        for scores in self._scores(texts):
            whole[done : done + len(scores)] = scores
            done += len(scores)
        return whole

    def explain(
        self, text: Text, *, labels: Iterable[str] | None = None, top: int = 10, thresholds: Thresholds | None = None
    ) -> dict[str, list[Word]]:
        """For each label that the text gets, the words that raise its score, the weightiest first.

        ```python
        model.explain("The wifi kept dropping")["wifi"][0]  # Word(text="wifi", weight=6.1, spans=[(4, 8)], part=0)
        ```

        Args:
            labels: The labels to explain in place of the predicted ones.
            top: The most words for each label.
        """
        from .explanation import weigh_words

        if not is_one(text, self.manifest.pair):
            raise GluError(f"explain takes one {'2-tuple of texts' if self.manifest.pair else 'string'} at a time.")
        if not isinstance(top, int) or top < 1:
            raise GluError(f"top must be a whole number of 1 or more; got {top!r}.")
        scores = self._scores_of_one(text)
        if labels is None:
            labels = self._prediction(scores, self._limits(thresholds))
        names = [labels] if isinstance(labels, str) else list(labels)
        if unknown := [name for name in names if name not in self.labels]:
            raise GluError(f"{unknown[0]!r} is not one of the model's labels.")
        columns = list(map(self.labels.index, names))
        words = weigh_words(text, scores[0], columns, self._scores, self.manifest) if names else []
        return {name: weighed[:top] for name, weighed in zip(names, words, strict=True)}

    def start(self, texts: list[Text]) -> PendingScores:
        """Begin scoring one chunk from `inputs.chunks`, for a caller that has other work to do or may give up."""
        distinct = list(dict.fromkeys(texts))
        positions = None
        if len(distinct) < len(texts):
            position_of = dict(zip(distinct, range(len(distinct)), strict=True))
            positions = list(map(position_of.__getitem__, texts))
        return PendingScores(self, self._scorer.start(distinct), positions)

    def _scores(self, texts: Any) -> Iterator[np.ndarray]:
        """The scores of each chunk. The next chunk is tokenised while this one is computed."""
        running: list[PendingScores] = []
        try:
            for chunk in chunks(texts, self.manifest.pair, len(self.labels)):
                running.append(self.start(chunk))
                if len(running) > 1:
                    yield running[0].finish()
                    del running[0]
            if running:
                yield running[0].finish()
        finally:  # so that Ctrl-C, an error or a reader who leaves ends the work at once
            for pending in running:
                pending.abandon()

    def _scores_of_one(self, text: Any) -> np.ndarray:
        texts = list(check_texts([text], True)) if self.manifest.pair else [text]
        pending = PendingScores(self, self._scorer.start(texts), None)
        try:
            return pending.finish()
        except BaseException:
            pending.abandon()
            raise

    def _limits(self, thresholds: Thresholds | None) -> np.ndarray:
        if thresholds is None:
            return self.thresholds
        return np.array(with_thresholds(self.manifest, thresholds).thresholds)

    def _predictions(self, scores: np.ndarray, limits: np.ndarray) -> list[Prediction]:
        rows, columns = ranked(scores, limits, self.manifest.task, self.manifest.aspects)
        labels = map(self.labels.__getitem__, columns.tolist())
        predictions: list[Prediction] = [{} for _ in range(len(scores))]
        for row, label, score in zip(rows.tolist(), labels, scores[rows, columns].tolist(), strict=True):
            predictions[row][label] = score
        return predictions

    def _prediction(self, scores: np.ndarray, limits: np.ndarray) -> Prediction:
        """For one row, Python sorts a few labels in less time than NumPy needs to start."""
        columns = decide(scores, limits, self.manifest.task, self.manifest.aspects).nonzero()[1].tolist()
        columns.sort(key=scores.item, reverse=True)
        return {self.labels[column]: scores.item(column) for column in columns}


def as_classifier(model: Classifier | str | os.PathLike[str]) -> Classifier:
    """The model itself, or the bundle that a path names."""
    return Classifier.load(model) if isinstance(model, str | os.PathLike) else model
